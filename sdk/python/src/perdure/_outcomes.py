"""How a step that did not succeed is reported, and how its exception is raised again."""

import json
from typing import Any

from perdure._errors import ToolFailedError, ToolRejectedError
from perdure._observations import Observation, seen_in
from perdure._stopping import STOPS
from perdure._values import class_named, name_of_class

_RECORD_OPENING = '{"exception": '


class NotSent(Exception):
    """The call stopped before it had acted."""


def is_interruption(error: BaseException) -> bool:
    """Whether the call was stopped from outside. Such an exception always goes on."""
    return isinstance(error, STOPS) or not isinstance(error, Exception)


def describe(error: BaseException) -> str:
    if isinstance(error, STOPS):
        return "a step inside it stopped"
    return f"{type(error).__name__}: {error}" if str(error) else type(error).__name__


def _is_plain(value: object) -> bool:
    return value is None or type(value) in (str, int, float, bool)


def record_of(error: BaseException) -> dict[str, Any]:
    return {
        "exception": name_of_class(type(error)),
        "message": str(error),
        "args": list(error.args) if all(map(_is_plain, error.args)) else [str(error)],
        "attributes": {name: value for name, value in vars(error).items() if _is_plain(value)},
    }


def rebuilt(record: dict[str, Any]) -> Exception | None:
    """Its constructor may take anything, so it is not called. None if the class cannot do without it."""
    kind = class_named(record.get("exception", ""))
    if kind is None or not issubclass(kind, Exception):
        return None
    try:
        error: Exception = kind.__new__(kind)
        error.args = tuple(record["args"])
        vars(error).update(record["attributes"])
        repr(error), str(error)
    except Exception:
        return None
    return error


def ending_for(error: BaseException, acts: bool, saw: list[Observation] | None = None) -> dict[str, Any]:
    """What finishes a step that raised. The engine may keep an effect's exception, which then replays."""
    if isinstance(error, NotSent):
        return {"outcome": "not_sent", "error": f"it asked for approval: {error}"}
    if is_interruption(error):
        return {"outcome": "unknown", "error": describe(error)}
    saw = saw or seen_in(error)
    if not acts:
        return {"outcome": "failed", "error": describe(error)}
    result = json.dumps(record_of(error), ensure_ascii=False)
    return {"outcome": "errored", "result": result, "error": describe(error), "saw": saw}


def ending_told(text: str, error: BaseException, saw: list[Observation]) -> dict[str, Any]:
    """What finishes a step whose error goes to a model. A text that opens like an exception's record is told from
    one by having no `error`."""
    reason = {} if is_record(text) else {"error": describe(error)}
    return {"outcome": "errored", "result": text, "saw": saw} | reason


def is_record(result: str) -> bool:
    return result.startswith(_RECORD_OPENING)


def was_raised(reply: dict[str, Any]) -> bool:
    """Whether a tool's step that did not succeed ended in an exception, and not in a result for the model."""
    return "result" not in reply or ("error" in reply and is_record(reply["result"]))


def error_in(reply: dict[str, Any], tool: str) -> Exception:
    """What to raise for a step that did not succeed, when its own exception is gone."""
    if "result" not in reply:
        return ToolFailedError(f"{tool}: {reply['error']['message']}")
    told = json.loads(reply["result"])
    if reply.get("rejected"):
        note = told.get("note")
        return ToolRejectedError(f"a person rejected {tool}" + (f": {note}" if note else ""), note)
    if not is_record(reply["result"]):  # The engine did not let it run.
        return ToolFailedError(f"{tool}: {told['message']}")
    advice = f"This is the recorded error of step {reply['step']}; `perdure clear RUN TASK --from-step {reply['step']}` runs it again."
    if (error := rebuilt(told)) is None:
        return ToolFailedError(f"{tool}: {told['message']}. {advice}")
    error.__cause__ = ToolFailedError(advice)
    return error
