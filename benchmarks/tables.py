"""What a benchmark yields, and how it is printed."""

import statistics
from collections.abc import Sequence

Row = dict[str, str | float]


def percentile(values: Sequence[float], percent: int) -> float:
    return statistics.quantiles(values, n=100, method="inclusive")[percent - 1]


def figure(value: str | float) -> str:
    if isinstance(value, str):
        return value
    return f"{value:,.0f}" if isinstance(value, int) or value >= 100 else f"{value:.3g}"


def print_table(rows: list[Row]) -> None:
    print("| " + " | ".join(rows[0]) + " |")
    print("|" + "---|" * len(rows[0]))
    for row in rows:
        print("| " + " | ".join(figure(row.get(column, "")) for column in rows[0]) + " |", flush=True)
