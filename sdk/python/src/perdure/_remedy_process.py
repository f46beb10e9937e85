"""The process of a check or an undo. Journals hold the command that starts it, so `main` keeps its name and its
arguments: the option, the form, a module or script, the script's package, the function, and the folder of the
call."""

import asyncio
import importlib
import inspect
import json
import os
import signal
import sys
import traceback
import types
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import Any, NoReturn

from perdure._observations import LOST, NO_EFFECT, Observation, seen_in
from perdure._outcomes import describe, is_interruption
from perdure._reimport import MAIN_ALIAS, in_remedy, is_remedy_process
from perdure._remedies import NotRan, Ran, found_in, given_to
from perdure._steps import current_key
from perdure._stopping import setting
from perdure._values import from_text, to_text

# What the engine takes for proof that a command did nothing, and for an unknown outcome.
_DID_NOTHING = 199
_CUT_OFF = 128 + signal.SIGTERM


def _imported(where: str, package: str) -> types.ModuleType:
    if not os.path.isabs(where):
        return importlib.import_module(where)
    script = types.ModuleType(MAIN_ALIAS)
    script.__file__, script.__package__ = where, package or None
    sys.argv[:] = [where]
    sys.modules["__main__"] = sys.modules[MAIN_ALIAS] = script
    exec(compile(Path(where).read_bytes(), where, "exec"), vars(script))
    return script


def _codec(form: str) -> tuple[Callable[[Any], str], Callable[[str], Any]]:
    """From what a tool returns to what its step records, and back."""
    if form != "strands":
        return to_text, from_text
    results = importlib.import_module("perdure.strands._results")
    return results.recorded_return, results.returned


async def _awaited(work: Awaitable[object]) -> object:
    return await work


def _prepared(facts: dict[str, Any]) -> Callable[[], str]:
    """Returns what runs the function and gives this process's output."""
    option, form, where, package, name, folder = sys.argv[1:7]
    function = found_in(_imported(where, package), name)
    if not callable(function):
        raise LookupError(f"{where} no longer has the function {name}; put it back")
    os.chdir(folder)
    record, restore = _codec(form)
    # A model's arguments are plain JSON.
    arguments = from_text(json.dumps(facts["args"])) if form == "function" else facts["args"]
    known = {"args": arguments, "call": facts["call"]}
    if "result_text" in facts:
        known["result"] = restore(facts["result_text"])
    given = given_to(function, known)
    try:
        inspect.signature(function).bind(**given)
    except TypeError as error:
        raise TypeError(
            f"{name} cannot be called, as only {', '.join(known)} are known of the call: {error}"
        ) from None
    key = os.environ["PERDURE_IDEMPOTENCY_KEY"] if option == "undo" else facts["call"]["idempotency_key"]

    def run() -> str:
        with setting(in_remedy, True), setting(current_key, key):
            returned = function(**given)
            if inspect.isawaitable(returned):
                returned = asyncio.run(_awaited(returned))
        if option == "undo":
            return to_text(returned)
        if isinstance(returned, Ran):
            result = (record if option == "check" else to_text)(returned.result)
            return json.dumps({"ran": True, "result": result}, ensure_ascii=False)
        if isinstance(returned, NotRan):
            return json.dumps({"ran": False})
        raise TypeError(f"{name} returned {returned!r:.200}, and not perdure.Ran(result) or perdure.NotRan()")

    return run


def _exit_code_for(error: BaseException, saw: list[Observation]) -> int:
    if saw == [NO_EFFECT]:
        return _DID_NOTHING
    return _CUT_OFF if is_interruption(error) or LOST in saw else 1


def _fail(error: BaseException, code: int) -> NoReturn:
    traceback.print_exception(error)
    print(describe(error), file=sys.stderr)  # The engine shows the end.
    sys.exit(code)


def main() -> None:
    option = sys.argv[1]
    # Whatever the user's code or its children print goes to the log.
    with open(os.dup(1), "w", encoding="utf-8", errors="replace") as output:
        os.dup2(2, 1)
        is_remedy_process.set()
        try:
            run = _prepared(json.loads(sys.stdin.buffer.read()))
        except BaseException as error:
            _fail(error, _DID_NOTHING)
        try:
            output.write(run())
        except BaseException as error:  # Also a sys.exit(0), which does not say that the work was done.
            saw = seen_in(error)
            if option == "undo":  # What a status proves is for the engine to say.
                json.dump({"saw": saw}, output)
            _fail(error, _exit_code_for(error, saw))
