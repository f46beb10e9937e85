"""One invocation of the binary, on pipes or on a terminal."""

import contextlib
import json
import os
import pty
import re
import shlex
import signal
import subprocess
import termios
import threading
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from waiting import PATIENCE, eventually

SANITIZER_REPORT = re.compile(r"(ERROR|WARNING): \w+Sanitizer|: runtime error: ")
# Only root, if just of a user namespace, sees which files the binary has open.
STRACE = [*([] if os.geteuid() == 0 else ["unshare", "--user", "--map-root-user"]), "strace", "-f"]


@dataclass
class Result:
    code: int
    out: str  # On a terminal, all that it showed.
    err: str

    @property
    def json(self) -> Any:
        """Fails unless standard output holds exactly one JSON value."""
        return json.loads(self.out)


class Stream:
    """Collects what arrives on a descriptor, and closes it at its end."""

    def __init__(self, descriptor: int) -> None:
        self._chunks: list[bytes] = []
        self._thread = threading.Thread(target=self._read, args=[descriptor], daemon=True)
        self._thread.start()

    def _read(self, descriptor: int) -> None:
        with contextlib.suppress(OSError):  # A terminal ends with EIO.
            while chunk := os.read(descriptor, 1 << 16):
                self._chunks.append(chunk)
        os.close(descriptor)

    def so_far(self) -> str:
        return b"".join(self._chunks).decode(errors="replace")

    def whole(self) -> str:
        self._thread.join(PATIENCE)
        assert not self._thread.is_alive(), "something that the command started still holds its output open"
        return b"".join(self._chunks).decode()


class Process:
    def __init__(self, argv: list[str], folder: Path, env: dict[str, str], terminal: bool = False) -> None:
        self._shown = shlex.join([Path(argv[0]).name, *argv[1:]])[:300]
        self._keyboard: int | None = None
        out, out_end = pty.openpty() if terminal else os.pipe()
        err, err_end = os.pipe()
        if terminal:
            termios.tcsetwinsize(out, (40, 120))
            self._keyboard = os.dup(out)
        self._child = subprocess.Popen(
            argv,
            cwd=folder,
            env=env,
            stdin=out_end if terminal else subprocess.DEVNULL,
            stdout=out_end,
            stderr=out_end if terminal else err_end,
            start_new_session=True,
        )
        os.close(out_end)
        os.close(err_end)
        self._out, self._err = Stream(out), Stream(err)
        self.pid = self._child.pid

    @property
    def running(self) -> bool:
        return self._child.poll() is None

    def signal(self, number: int) -> None:
        self._child.send_signal(number)

    def type(self, text: str) -> None:
        assert self._keyboard is not None
        os.write(self._keyboard, text.encode())

    def errors_so_far(self) -> str:
        return self._err.so_far()

    def wait_for(self, text: str) -> None:
        """Waits until the text has been printed, on either stream."""
        eventually(
            lambda: text in self._out.so_far() + self._err.so_far(), f"{self._shown} to print {text!r}"
        )

    def finish(self, code: int | None = 0) -> Result:
        """Waits for the end and checks the exit code, unless that is None. A crash always fails."""
        try:
            self._child.wait(PATIENCE)
        except subprocess.TimeoutExpired:
            raise AssertionError(f"{self._shown} hangs:\n{self._err.so_far()[-3000:]}") from None
        if self._keyboard is not None:
            os.close(self._keyboard)
            self._keyboard = None
        result = Result(self._child.returncode, self._out.whole(), self._err.whole())
        account = f"{self._shown} exited with {result.code}\n{result.out[-3000:]}\n{result.err[-6000:]}"
        if SANITIZER_REPORT.search(result.out + result.err):
            raise AssertionError(f"a sanitizer reported an error: {account}")
        if result.code not in ((0, 1, 2, 3, -signal.SIGKILL, -signal.SIGTERM) if code is None else (code,)):
            raise AssertionError(f"unexpected exit code: {account}")
        return result

    def kill(self) -> Result:
        """SIGKILL for this process alone: ending its children is the product's job."""
        self.signal(signal.SIGKILL)
        return self.finish(None)


def is_alive(pid: int) -> bool:
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] not in "ZX"
    except OSError:
        return False
