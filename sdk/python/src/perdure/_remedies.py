"""A tool's check and undo, as commands that the engine can run when this process has long gone."""

import ast
import functools
import inspect
import os
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from perdure._reimport import is_remedy_process
from perdure._waits import Length, seconds_of

# How a call's arguments and result are recorded: by `perdure.tool` alone, or in a framework's agent.
Form = Literal["function", "agents", "strands"]

_START = "import sys; sys.path[:] = sys.argv[7:]; from perdure._remedy_process import main; main()"
# The import may need what the script needed at its start, wherever that has gone since.
_STARTING_FOLDER = os.getcwd()
_GUARDS = {"__name__ == '__main__'", "'__main__' == __name__"}


@dataclass(frozen=True)
class Ran:
    """A check's verdict that the call ran. `result` is what the tool would have returned."""

    result: object = None


@dataclass(frozen=True)
class NotRan:
    """A check's verdict that the call has not run."""


Check = Callable[..., Any]
Undo = Callable[..., Any] | Literal["keep"]


def found_in(module: object, qualified_name: str) -> Any:
    return functools.reduce(
        lambda holder, name: getattr(holder, name, None), qualified_name.split("."), module
    )


def given_to(function: Callable[..., Any], known: dict[str, Any]) -> dict[str, Any]:
    """Those that it has parameters for."""
    parameters = inspect.signature(function).parameters
    takes_all = any(each.kind is each.VAR_KEYWORD for each in parameters.values())
    return {name: value for name, value in known.items() if takes_all or name in parameters}


@functools.cache
def _guarded_lines(script: str) -> list[range]:
    return [
        range(node.lineno, (node.body[-1].end_lineno or node.lineno) + 1)
        for node in ast.parse(Path(script).read_bytes()).body
        if isinstance(node, ast.If) and ast.unparse(node.test) in _GUARDS
    ]


def _location_of(option: str, function: Callable[..., Any]) -> list[str]:
    """A module and "", or a main script and its package; then the function's name there."""
    name = getattr(function, "__qualname__", "")

    def refusal(why: str) -> TypeError:
        return TypeError(
            f"{option}={name or repr(function)} {why}. A check or an undo runs in a new process, which imports it "
            "by its name"
        )

    module = sys.modules.get(getattr(function, "__module__", ""))
    if not name or "<" in name:
        raise refusal("must be a function at the top of a module, and not a lambda, a partial or a local one")
    if module is None or found_in(module, name) != function:
        raise refusal("is not what its module has under that name; give it a name of its own, at the top")
    if module is not sys.modules["__main__"]:
        return [module.__name__, "", name]
    script = getattr(module, "__file__", "")
    if not os.path.isfile(script):
        raise refusal("is in a main program that is no file; move it to a module")
    if not (guarded := _guarded_lines(script)):
        raise refusal(
            f'is in {script}, which has no `if __name__ == "__main__":`, so to import it would do its work again. '
            "Put that work under such a line"
        )
    code = getattr(inspect.unwrap(function), "__code__", None)
    if code is not None and any(code.co_firstlineno in lines for lines in guarded):
        raise refusal('is defined under `if __name__ == "__main__":`; move it above that line')
    return [os.path.abspath(script), module.__package__ or "", name]


def _check_function(option: str, function: object, names: tuple[str, ...]) -> None:
    if (
        not callable(function)
        or inspect.isgeneratorfunction(function)
        or inspect.isasyncgenfunction(function)
    ):
        otherwise = ', or "keep"' if option == "undo" else ""
        raise TypeError(f"{option} must be a sync or async function{otherwise}, not {function!r}")
    if not is_remedy_process.is_set():
        _location_of(option, function)
    try:
        inspect.signature(function).bind(**given_to(function, dict.fromkeys(names)))
    except TypeError as error:
        raise TypeError(f"{option} can have only the parameters {', '.join(names)}: {error}") from None


@dataclass(frozen=True)
class Remedies:
    check: Check | None = None
    undo: Undo | None = None
    undo_check: Check | None = None
    undo_approval: bool = False
    lands_within: Length | None = None

    def __post_init__(self) -> None:
        for option, function in self._functions().items():
            _check_function(
                option, function, ("args", "call") if option == "check" else ("args", "call", "result")
            )
        if not isinstance(self.undo_approval, bool):
            raise TypeError(f"undo_approval must be True or False, not {self.undo_approval!r}")
        if not callable(self.undo) and (self.undo_check or self.undo_approval):
            raise ValueError("undo_check and undo_approval go with an undo that is a function")
        if self.lands_within is not None and not (self.check or self.undo_check):
            raise ValueError("lands_within goes with check or undo_check")
        if self.lands_within is not None and seconds_of(self.lands_within) <= 0:
            raise ValueError(f"lands_within must be a duration above zero, not {self.lands_within!r}")

    def _functions(self) -> dict[str, Any]:
        undo = None if self.undo == "keep" else self.undo
        given = {"check": self.check, "undo": undo, "undo_check": self.undo_check}
        return {option: function for option, function in given.items() if function is not None}

    def terms(self, form: Form) -> dict[str, object]:
        """Raises TypeError if a function's name has been given to another since."""
        terms: dict[str, object] = {"undo": "keep"} if self.undo == "keep" else {}
        for option, function in self._functions().items():
            path = [os.path.abspath(entry) for entry in sys.path]
            terms[option] = [
                sys.executable,
                "-c",
                _START,
                option,
                form,
                *_location_of(option, function),
                os.getcwd(),
                *path,
            ]
            terms["folder"] = _STARTING_FOLDER
        if self.undo_approval:
            terms["undo_approval"] = True
        if self.lands_within is not None:
            terms["lands_within"] = f"{seconds_of(self.lands_within):.6f}s"
        return terms


NO_REMEDIES = Remedies()
