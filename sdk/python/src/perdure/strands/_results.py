"""A Strands tool's result, as its step records it."""

import json
from typing import Any

from strands import tool

from perdure._outcomes import record_of
from perdure._values import from_text, to_text


def recorded(event: Any) -> str:
    content = event.tool_result["content"]
    if event.exception:
        return to_text({"content": content, "raised": record_of(event.exception)})
    is_text = len(content) == 1 and content[0].keys() == {"text"}
    return to_text(content[0]["text"] if is_text else {"content": content})


def recorded_return(value: object) -> str:
    """For a tool whose function returns this. Strands says what it makes of that."""

    def stand_in() -> None:
        """It is never called."""

    return recorded(tool(stand_in)._wrap_tool_result("", value))


def returned(text: str) -> Any:
    """Strands keeps only the JSON of what is not text, so a text that is JSON cannot be told from its value."""
    value = from_text(text)
    try:
        return json.loads(value) if isinstance(value, str) else value
    except ValueError:
        return value
