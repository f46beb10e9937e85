"""Prints the tables of docs/performance.md. `./dev bench` builds the binary, installs the peers and runs this."""

import argparse
import inspect
from collections.abc import Callable, Iterator
from pathlib import Path

import browsing
import daemon
import foreground
import neighbours
import scale
import sharing
import signals
import waiting
from chart import chart_of
from comparison import PEERS, compare
from tables import Row, print_table

ALONE: dict[str, Callable[[float], Iterator[Row]]] = {
    benchmark.__name__: benchmark
    for benchmark in (
        scale.crowd,
        scale.history,
        scale.endurance,
        scale.replay,
        scale.slow_disk,
        foreground.syncs,
        foreground.turns,
        foreground.tasks,
        daemon.folder,
        daemon.for_each,
        waiting.waiting,
        signals.dormant,
        neighbours.neighbours,
        sharing.postgres,
        sharing.daemons,
        sharing.failover,
        browsing.page,
    )
}
NAMES = ["peers", "signals", *ALONE]
NEEDS = {"page": "page", "postgres": "dbos"}
USUAL_PEERS = "restate,dbos,langgraph"


def read_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="./dev bench", description="TMPDIR must be on the disk to measure.")
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"any of {', '.join(NAMES)}; all by default")
    parser.add_argument("--quick", action="store_true", help="tiny sizes, to check that the benchmarks run")
    parser.add_argument(
        "--peers",
        default=USUAL_PEERS,
        type=lambda text: [name for name in text.split(",") if name],
        help=f"with commas, any of {', '.join(PEERS)} ({USUAL_PEERS})",
    )
    parser.add_argument("--rounds", type=int, default=3, help="of the comparison, which gives medians (3)")
    parser.add_argument("--chart", type=Path, metavar="FILE", help="draw the comparison as SVG")
    parser.add_argument("--needs", action="store_true", help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    arguments.names = arguments.names or NAMES
    for kind, given, known in (("benchmark", arguments.names, NAMES), ("peer", arguments.peers, list(PEERS))):
        for name in given:
            if name not in known:
                parser.error(f"there is no {kind} {name!r}; choose from {', '.join(known)}")
    if arguments.rounds < 1:
        parser.error("--rounds must be at least 1")
    return arguments


def main() -> None:
    arguments = read_arguments()
    if arguments.needs:  # For dev, which installs them.
        peers = arguments.peers if "peers" in arguments.names else []
        if "signals" in arguments.names:
            peers = [*peers, *(name for name in arguments.peers if name in signals.SIGNAL_PEERS)]
        print(*peers, *(NEEDS[name] for name in arguments.names if name in NEEDS))
        return
    size = 0.01 if arguments.quick else 1
    for name in arguments.names:
        if name in ALONE:
            print(f"\n{name}: {inspect.getdoc(ALONE[name])}\n", flush=True)
            print_table(list(ALONE[name](size)))
            continue
        if name == "signals":
            print(f"\n{name}: {inspect.getdoc(signals.signals)}\n", flush=True)
            print_table(list(signals.signals(arguments.peers, size)))
            continue
        comparison = compare(arguments.peers, 1 if arguments.quick else arguments.rounds, size)
        print("\npeers: Workloads A to E.\n")
        print_table(list(comparison.rows()))
        if arguments.chart:
            arguments.chart.write_text(chart_of(comparison))


if __name__ == "__main__":
    main()
