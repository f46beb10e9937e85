"""A PostgreSQL server in a temporary folder, and a way to it that can be cut."""

import contextlib
import itertools
import shutil
import socket
import subprocess
import tempfile
import threading
from collections.abc import Iterator
from pathlib import Path
from typing import Self
from urllib.parse import urlsplit

import pytest

SCRIPT = Path(__file__).parents[3] / "scripts" / "postgres.sh"

on_both_stores = pytest.mark.parametrize("perdure", ["rocksdb", "postgres"], indirect=True)


class Postgres:
    def __enter__(self) -> Self:
        self.folder = Path(tempfile.mkdtemp(prefix="perdure-postgres-"))
        self._numbers = itertools.count()
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.stop("immediate")
        shutil.rmtree(self.folder)

    def start(self) -> None:
        started = subprocess.run(
            [SCRIPT, "start", self.folder], stdout=subprocess.PIPE, text=True, check=True
        )
        self.url = started.stdout.strip()

    def stop(self, how: str = "fast") -> None:
        subprocess.run([SCRIPT, "stop", self.folder, how], check=True)

    @contextlib.contextmanager
    def database(self):
        """The URL of a new one."""
        name = f"test{next(self._numbers)}"
        if not (self.folder / "data" / "postmaster.pid").exists():
            self.start()
        sql(f"{self.url}/postgres", f"CREATE DATABASE {name}")
        yield f"{self.url}/{name}"
        if (self.folder / "data" / "postmaster.pid").exists():
            sql(f"{self.url}/postgres", f"DROP DATABASE {name} WITH (FORCE)")


def sql(url: str, statement: str) -> str:
    command = ["psql", "--no-psqlrc", "-qAt", "-v", "ON_ERROR_STOP=1", "-c", statement, url]
    return subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout.strip()


@contextlib.contextmanager
def transaction(url: str, statement: str) -> Iterator[None]:
    """Keeps the locks of a statement that prints one line."""
    command = ["psql", "--no-psqlrc", "-qAt", "-v", "ON_ERROR_STOP=1", url]
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, bufsize=1
    ) as session:
        assert session.stdin and session.stdout
        session.stdin.write(f"BEGIN; {statement};\n")
        assert session.stdout.readline()
        yield
        session.communicate("COMMIT;\n")


class Cable:
    """Passes connections on to a database, until it is told to fail in one way or another."""

    def __init__(self, url: str) -> None:
        self._port = urlsplit(url).port
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.url = url.replace(f":{self._port}/", f":{self._listener.getsockname()[1]}/")
        self._flows = threading.Event()
        self._flows.set()
        self._sockets: list[socket.socket] = []
        self._trap: tuple[bytes, bool] | None = None
        self.sprung = threading.Event()
        threading.Thread(target=self._accept, daemon=True).start()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._flows.set()
        _hang_up(self._listener, *self._sockets)

    def cut(self, *, hangs_up: bool = False) -> None:
        """Nothing gets through until `mend`, and then it arrives late. New connections hang too."""
        self._flows.clear()
        if hangs_up:
            _hang_up(*self._sockets)

    def mend(self) -> None:
        self._flows.set()

    def break_at(self, text: bytes, *, delivered: bool) -> None:
        """Closes the next connection that sends the text: once the server has answered it, or in its place."""
        self._trap = (text, delivered)

    def _accept(self) -> None:
        with contextlib.suppress(OSError):
            while True:
                client = self._listener.accept()[0]
                try:
                    server = socket.create_connection(("127.0.0.1", self._port))
                except OSError:
                    client.close()
                    continue
                self._sockets += [client, server]
                loses_reply = threading.Event()
                for ends in ((client, server, loses_reply, True), (server, client, loses_reply, False)):
                    threading.Thread(target=self._pump, args=ends, daemon=True).start()

    def _pump(self, source, target, loses_reply: threading.Event, is_request: bool) -> None:
        with contextlib.suppress(OSError):
            target.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            while data := source.recv(1 << 16):
                self._flows.wait()
                if is_request and (trap := self._trap) and trap[0] in data:
                    self._trap = None
                    self.sprung.set()
                    if not trap[1]:
                        break
                    loses_reply.set()
                elif not is_request and loses_reply.is_set():
                    break
                target.sendall(data)
        self._flows.wait()
        _hang_up(source, target)


def _hang_up(*sockets: socket.socket) -> None:
    for each in sockets:
        with contextlib.suppress(OSError):
            each.shutdown(socket.SHUT_RDWR)
        each.close()
