"""Prints the tables of docs/performance.md. `./dev bench` builds the binary and runs this."""

import argparse
import inspect
from collections.abc import Callable, Iterator

import daemon
import waiting
from harness import Row, print_table

import engine

BENCHMARKS: list[Callable[[float], Iterator[Row]]] = [
    engine.syncs,
    engine.turns,
    engine.steps,
    engine.tasks,
    daemon.folder,
    daemon.hop,
    daemon.for_each,
    waiting.waiting,
]


def main() -> None:
    by_name = {benchmark.__name__: benchmark for benchmark in BENCHMARKS}
    parser = argparse.ArgumentParser(prog="./dev bench", description="TMPDIR must be on the disk to measure.")
    parser.add_argument(
        "names", nargs="*", metavar="NAME", help=f"any of {', '.join(by_name)}; all by default"
    )
    parser.add_argument("--quick", action="store_true", help="tiny sizes, to check that the benchmarks run")
    arguments = parser.parse_args()
    for name in arguments.names or by_name:
        if name not in by_name:
            parser.error(f"there is no benchmark {name!r}")
        print(f"\n{name}: {inspect.getdoc(by_name[name])}\n")
        print_table(list(by_name[name](0.01 if arguments.quick else 1)))


if __name__ == "__main__":
    main()
