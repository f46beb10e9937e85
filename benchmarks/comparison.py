"""Measures the engines back to back, and gives Perdure's figures as ratios to the best peer's."""

import statistics
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from airflow_peer import Airflow
from contenders import Contender, Perdure
from node_peers import Dbos, LangGraph, Restate
from stub import serving
from tables import Row, figure
from workloads import Figures, all_workloads

PEERS: dict[str, type[Contender]] = {kind.name.lower(): kind for kind in (Restate, Dbos, LangGraph, Airflow)}


@dataclass(frozen=True)
class Measure:
    key: str
    title: str
    more_is_better: bool = False
    is_compared: bool = True


MEASURES = [
    Measure("throughput", "A: steps a second, 64 agents", more_is_better=True),
    Measure("cpu", "A: CPU ms a step"),
    Measure("memory", "A: memory, MiB"),
    Measure("other_cores", "A: cores that other work took", is_compared=False),
    Measure("step", "B: ms a step, one agent, p50"),
    Measure("step_p99", "B: ms a step, one agent, p99"),
    Measure("stored", "C: KiB stored for 200 turns"),
    Measure("growth", "C: that, over 100 turns' KiB", is_compared=False),
    Measure("hop", "D: ms a hop in a chain of 100"),
    Measure("idle_memory", "E: idle memory, MiB"),
    Measure("first_run", "E: seconds to the first run's end"),
]


@dataclass
class Comparison:
    rounds: dict[str, list[Figures]]  # By engine.

    def medians(self, measure: Measure) -> dict[str, float]:
        return {
            name: statistics.median(figures[measure.key] for figures in rounds)
            for name, rounds in self.rounds.items()
            if measure.key in rounds[0]
        }

    def rows(self) -> Iterator[Row]:
        for measure in MEASURES:
            medians = self.medians(measure)
            row: Row = {"Measure": measure.title, **{name: medians.get(name, "") for name in self.rounds}}
            ours = medians.pop(Perdure.name)
            best = (max if measure.more_is_better else min)(medians.values(), default=0)
            row["Perdure over the best peer"] = ours / best if measure.is_compared and best > 0 else ""
            yield row


def compare(peers: Sequence[str], rounds: int, scale: float) -> Comparison:
    """The engines take turns, so that a slow minute of the machine's is not one engine's alone."""
    kinds: list[type[Contender]] = [Perdure, *(PEERS[name] for name in peers)]
    comparison = Comparison({kind.name: [] for kind in kinds})
    with serving() as stub:
        for number in range(rounds):
            for kind in kinds:
                if number > 0 and not kind.runs_agents:
                    continue  # Its one chain takes more than a minute.
                figures = all_workloads(kind, stub, scale)
                comparison.rounds[kind.name].append(figures)
                shown = ", ".join(f"{key} {figure(value)}" for key, value in figures.items())
                print(f"round {number + 1}, {kind.name}: {shown}", file=sys.stderr, flush=True)
    return comparison
