"""A fault to put into the product on purpose, with the check that must notice it."""

from dataclasses import dataclass

THEMES = ("steps", "waits", "effects", "conversations")


@dataclass(frozen=True)
class Mutant:
    name: str
    caught_by: str  # One of the simulator's guarantees, a C++ test as Suite.Name, or a pytest id.
    file: str
    old: str
    new: str  # Behaves like `old` unless MUTATED is true.
    owners: bool = False  # Whether it takes several daemons to meet it, or they meet it sooner.
    external: bool = False  # Whether it takes a process that reports its own steps.
    theme: str = "steps"  # The simulation that it takes: one of THEMES.

    @property
    def is_simulated(self):
        return "." not in self.caught_by
