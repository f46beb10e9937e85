"""A tool's result as text for the journal, and back.

Plain text and JSON are kept as they are. Other types are tagged. Reading imports nothing and calls no
constructor of a dataclass, since a person can supply the text with `perdure resolve`.
"""

import base64
import contextlib
import dataclasses
import datetime
import decimal
import enum
import json
import pathlib
import sys
import uuid
from collections.abc import Callable
from typing import Any

from perdure._reimport import MAIN_ALIAS

TAG = "$python"
OPAQUE = "unrecordable"

_FROM_TEXT: dict[type, Callable[[str], object]] = {
    datetime.datetime: datetime.datetime.fromisoformat,
    datetime.date: datetime.date.fromisoformat,
    datetime.time: datetime.time.fromisoformat,
    decimal.Decimal: decimal.Decimal,
    uuid.UUID: uuid.UUID,
    type(pathlib.Path()): pathlib.Path,
}
_READERS: dict[str, Callable[[Any], object]] = {
    **{kind.__name__: read for kind, read in _FROM_TEXT.items()},
    "bytes": base64.b64decode,
    "tuple": tuple,
    "set": set,
    "frozenset": frozenset,
    "dict": dict,
}


def name_of_class(kind: type) -> str:
    module = "__main__" if kind.__module__ == MAIN_ALIAS else kind.__module__
    return f"{module}:{kind.__qualname__}"


def class_named(name: str) -> Any:
    """None unless it is in a module that has been imported."""
    module, _, path = name.partition(":")
    found: object = sys.modules.get(module)
    for part in path.split("."):
        found = getattr(found, "__dict__", {}).get(part)
    return found if isinstance(found, type) else None


def _is_model(kind: type) -> bool:
    return hasattr(kind, "model_validate_json")  # Pydantic's.


def _model_to_json(model: Any, opaque: Callable[[object], object]) -> dict[str, Any]:
    """Aliases, validators and secrets can each keep a model's own JSON from reading back as it was."""
    with contextlib.suppress(Exception):
        text = model.model_dump_json(by_alias=True, round_trip=True, warnings=False)
        if model.model_validate_json(text) == model and TAG not in text:
            return {"value": json.loads(text)}
    return {"fields": to_json(dict(model), opaque)}


def to_json(value: Any, opaque: Callable[[object], object]) -> Any:
    """`opaque` gives what stands for a value that has no JSON form."""
    kind = type(value)
    if value is None or kind in (str, int, float, bool):
        return value
    if kind is list:
        return [to_json(item, opaque) for item in value]
    if isinstance(value, dict) and TAG not in value and all(type(key) is str for key in value):
        return {key: to_json(item, opaque) for key, item in value.items()}
    if isinstance(value, dict):
        return {TAG: "dict", "value": [to_json(list(pair), opaque) for pair in value.items()]}
    if kind in (tuple, set, frozenset):
        items = value if kind is tuple else sorted(value, key=repr)
        return {TAG: kind.__name__, "value": to_json(list(items), opaque)}
    if kind is bytes:
        return {TAG: "bytes", "value": base64.b64encode(value).decode()}
    if kind in _FROM_TEXT:
        return {TAG: kind.__name__, "value": str(value)}
    if class_named(name := name_of_class(kind)) is not kind:
        return opaque(value)
    if isinstance(value, enum.Enum):
        return {TAG: name, "value": to_json(value.value, opaque)}
    if _is_model(kind):
        return {TAG: name} | _model_to_json(value, opaque)
    if dataclasses.is_dataclass(kind):
        fields = {field.name: getattr(value, field.name) for field in dataclasses.fields(kind)}
        return {TAG: name, "value": to_json(fields, opaque)}
    if isinstance(value, tuple) and hasattr(kind, "_make"):
        return {TAG: name, "value": to_json(list(value), opaque)}
    return opaque(value)


def _untag(entry: dict[str, Any], opaque: Callable[[str], object]) -> object:
    name, value = entry.get(TAG), entry.get("value")
    if not isinstance(name, str):
        return entry
    if name == OPAQUE:
        return opaque(str(value))
    if name in _READERS:
        return _READERS[name](value)
    if (kind := class_named(name)) is None:
        return value
    if issubclass(kind, enum.Enum):
        return kind(value)
    if _is_model(kind) and "fields" in entry:
        return kind.model_construct(**entry["fields"])
    if _is_model(kind):
        return kind.model_validate_json(json.dumps(value))
    if issubclass(kind, tuple) and isinstance(value, list):
        return tuple.__new__(kind, value)
    if dataclasses.is_dataclass(kind) and isinstance(kind, type) and isinstance(value, dict):
        instance = object.__new__(kind)
        for field in dataclasses.fields(kind):
            object.__setattr__(instance, field.name, value.get(field.name))
        return instance
    return value


def _is_json(text: str) -> bool:
    try:
        json.loads(text)
    except (ValueError, RecursionError):
        return False
    return True


def to_text(value: object) -> str:
    """It does not fail, since the call has acted by now."""
    if type(value) is str and not _is_json(value):
        return value

    def opaque(part: object) -> object:
        return {TAG: OPAQUE, "value": str(part)}

    try:
        return json.dumps(to_json(value, opaque), ensure_ascii=False)
    except (ValueError, TypeError, RecursionError):
        return json.dumps(opaque(value), ensure_ascii=False)


def from_text(text: str, opaque: Callable[[str], object] = str) -> Any:
    """`opaque` gets the `str` of each part that could not be recorded."""
    return json.loads(text, object_hook=lambda entry: _untag(entry, opaque)) if _is_json(text) else text
