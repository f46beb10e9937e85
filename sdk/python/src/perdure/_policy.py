"""What `perdure.tool` says of a tool."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal

from perdure._remedies import NO_REMEDIES, Remedies

Arguments = dict[str, Any]
Effect = Literal["read", "idempotent", "once"]
OnError = Literal["tell_model", "fail"]
Repeat = Literal["ask", "allow"]
Approval = bool | Callable[[Arguments], bool | str]
Key = str | Callable[[Arguments], object]

ATTRIBUTE = "_perdure_policy"


@dataclass(frozen=True, eq=False)
class Policy:
    effect: Effect = "once"
    approval: Approval = False
    key: Key | None = None
    on_error: OnError = "tell_model"
    name: str | None = None
    repeat: Repeat = "ask"
    parallel: bool = False
    remedies: Remedies = NO_REMEDIES

    def __post_init__(self) -> None:
        if self.effect not in ("read", "idempotent", "once"):
            raise ValueError(f"effect must be 'read', 'idempotent' or 'once', not {self.effect!r}")
        if self.on_error not in ("tell_model", "fail"):
            raise ValueError(f"on_error must be 'tell_model' or 'fail', not {self.on_error!r}")
        if self.repeat not in ("ask", "allow"):
            raise ValueError(f"repeat must be 'ask' or 'allow', not {self.repeat!r}")
        if not isinstance(self.parallel, bool):
            raise TypeError(f"parallel must be True or False, not {self.parallel!r}")
        if not isinstance(self.approval, bool) and not callable(self.approval):
            raise TypeError(
                f"approval must be True, False or a function of the arguments, not {self.approval!r}"
            )
        if self.key is not None and not isinstance(self.key, str) and not callable(self.key):
            raise TypeError(
                f"key must be an argument's name or a function of the arguments, not {self.key!r}"
            )
        if self.key is not None and self.effect == "read":
            raise ValueError("a key makes a tool act once, and a read does not act; remove one of the two")
        if self.remedies != NO_REMEDIES and self.effect == "read":
            raise ValueError("a read does not act, so it has no check and no undo; remove one of the two")

    def terms(self) -> dict[str, object]:
        """Those that the engine applies."""
        return {
            "effect": self.effect,
            "on_error": self.on_error,
            "repeat": self.repeat,
            "parallel": self.parallel,
        }

    def reason_to_ask(self, arguments: Arguments) -> str | None:
        """A condition that cannot be evaluated asks."""
        if isinstance(self.approval, bool):
            return "always" if self.approval else None
        try:
            verdict = self.approval(arguments)
        except Exception as error:
            return f"its condition could not be evaluated: {type(error).__name__}: {error}"
        return (verdict if isinstance(verdict, str) else "its condition holds") if verdict else None

    def key_of(self, arguments: Arguments) -> str | None:
        """Raises ValueError if there should be one and it cannot be made."""
        if self.key is None:
            return None
        try:
            key = arguments[self.key] if isinstance(self.key, str) else self.key(arguments)
        except Exception as error:
            raise ValueError(f"the tool's key cannot be made: {type(error).__name__}: {error}") from error
        if key is None or key == "":  # All calls that lack the value would share one key.
            raise ValueError("the tool's key is empty")
        return str(int(key) if isinstance(key, float) and key.is_integer() else key)

    def key_arguments(self, arguments: Arguments) -> list[str]:
        """Those that the key is made of. A person must not edit them: the engine cannot make the key again, so the
        call would act under the key of another."""
        key = self.key_of(arguments)

        def is_part(name: str) -> bool:
            try:
                return self.key_of({other: arguments[other] for other in arguments if other != name}) != key
            except ValueError:
                return True

        return [] if key is None else [name for name in arguments if is_part(name)]


UNDECLARED = Policy()


def policy_of(*holders: object) -> Policy | None:
    """That of the first which has one."""
    return next(
        (policy for holder in holders if isinstance(policy := getattr(holder, ATTRIBUTE, None), Policy)), None
    )
