"""A check or an undo runs in a process of its own, which imports the user's module again. That process has no
journal, so a durable call that the import made would act a second time, and unrecorded."""

import threading
from contextvars import ContextVar

MAIN_ALIAS = "__perdure_main__"  # The `__name__` of a main script there.

is_remedy_process = threading.Event()
in_remedy = ContextVar("in_remedy", default=False)


class RefusedInImport(BaseException):
    """It is no `Exception`, so that a handler in the module cannot go on to some other effect."""


def refuse_in_import(what: str) -> None:
    """A thread that the import has started may outlast it, so only the function's own context is let through."""
    if is_remedy_process.is_set() and not in_remedy.get():
        raise RefusedInImport(
            f"{what} was called while its module was imported for a check or an undo, and did not run. Put that "
            'call under `if __name__ == "__main__":`, or if it is in a thread of the function, give the thread a '
            "copy of the function's context"
        )
