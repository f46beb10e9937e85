"""The package's exceptions."""


class PerdureError(Exception):
    """The base of all but `TaskPaused`."""


class ApiError(PerdureError):
    """The engine refused a request. `status` is None if no reply came."""

    def __init__(self, message: str, type: str = "", status: int | None = None) -> None:
        super().__init__(message)
        self.type = type
        self.status = status


class NoEffect(PerdureError):
    """Raised by a tool to declare that this call did not act, so that it may be made again."""

    has_left_its_step = False


class ToolFailedError(PerdureError):
    """A call ended in an error, whose own exception cannot be raised here."""


class ToolRejectedError(PerdureError):
    """A person rejected the call, so it did not run."""

    def __init__(self, message: str, note: str | None = None) -> None:
        super().__init__(message)
        self.note = note


class WaitError(PerdureError):
    """A wait has ended without a result. The script may go on, and a replay raises this again."""


class WaitTimeoutError(WaitError):
    """No signal or answer came in time, or the child run did not end in time and was cancelled."""


class QuestionDeclinedError(WaitError):
    """A person declined to answer."""


class ChildRunError(WaitError):
    """The child run failed, was cancelled, or could not be started."""


class InvalidAnswerError(PerdureError):
    """A Strands agent's final answer was empty, only reasoning, or a tool call written as text. The task's retry
    asks for it again."""


class TaskStoppedError(PerdureError):
    """The attempt has failed with the error named in `type`, whatever the process does next."""

    def __init__(self, message: str, type: str | None = None) -> None:
        super().__init__(message)
        self.type = type or self.__class__.__name__


class UnsupportedToolDeferralError(TaskStoppedError):
    """A call needs approval, and nobody is set up to answer."""


class ToolOutcomeUnknownError(TaskStoppedError):
    """A call that may run only once was cut off, and a person must say whether it ran."""


class TaskPaused(SystemExit):
    """The process must end, and is started again when the task goes on. Do not catch it."""

    def __init__(self) -> None:
        super().__init__(3)
