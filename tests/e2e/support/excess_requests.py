"""Requests of any size for each limit of the API. Each function sends some and returns the refusal's message."""

import contextlib
import itertools
import os
import signal
from collections.abc import Iterable
from datetime import datetime, timedelta
from typing import Self

from api import QUICK, Api
from driver import Perdure
from excess import ones, repeated

RUNS = "/api/v1/runs"


class ExcessRequests:
    def __init__(self, perdure: Perdure) -> None:
        held = {"tasks": {"a": {"shell": "true", "pool": "closed"}}}
        self.api = Api(
            perdure, {"quick": QUICK, "beat": held | {"schedule": "every 1s", "end_date": "2021-01-01"}}
        )
        self.client = self.api.caller("admin")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        try:
            assert self.api.local("getHealth")["status"] == "ok"
        finally:
            # To the whole group, since a launcher may stand between.
            os.killpg(self.api.daemon.process.pid, signal.SIGINT)
            self.api.daemon.process.finish()

    def _refusal_of(self, status: int, *parts: Iterable[bytes]) -> str:
        """Sends until there is an answer."""
        with self.client.connect() as connection:
            for piece in itertools.takewhile(lambda _: not connection.answered, itertools.chain(*parts)):
                connection.send(piece)
            response = connection.refusal()
        assert response.status == status
        return response.error["message"]

    def request_line(self, size: int) -> str:
        return self._refusal_of(414, [b"GET /"], repeated(b"a", size))

    def request_headers(self, size: int) -> str:
        return self._refusal_of(431, [b"GET / HTTP/1.1\r\n"], repeated(b"A: b\r\n", size))

    def declared_body(self, size: int) -> str:
        return self._refusal_of(
            413, [self.client.head("POST", RUNS, f"Content-Length: {size}")], repeated(b" ", size)
        )

    def chunked_body(self, size: int) -> str:
        chunks = (b"%x\r\n%b\r\n" % (len(piece), piece) for piece in repeated(b" ", size))
        return self._refusal_of(413, [self.client.head("POST", RUNS, "Transfer-Encoding: chunked")], chunks)

    def _param(self, value: str) -> str:
        body = f'{{"dag": "quick", "params": {{"a": {value}}}}}'
        return self.client.refusal(400, "startRun", raw=body.encode())["message"]

    def values_in_a_body(self, count: int) -> str:
        return self._param(ones(count))

    def nesting_in_a_body(self, levels: int) -> str:
        return self._param("[" * levels + "]" * levels)

    def page(self, size: int) -> str:
        return self.client.refusal(400, "listRuns", limit=size)["message"]

    @staticmethod
    def _ticks(count: int) -> dict[str, str]:
        last = datetime(2020, 1, 1)
        return {
            "from": f"{last - timedelta(seconds=count - 1):%Y-%m-%dT%H:%M:%SZ}",
            "to": f"{last:%Y-%m-%dT%H:%M:%SZ}",
        }

    def ticks_of_a_backfill(self, count: int) -> str:
        return self.client.refusal(400, "backfillDag", "beat", **self._ticks(count))["message"]

    def unfinished_runs(self, count: int) -> str:
        self.client("sizePool", "closed", size=0)
        with self.client.connect() as connection:
            backfill = self.client.encode("backfillDag", "beat", **self._ticks(count - 1))
            assert connection.send(backfill).response().status == 200
        return self.client.refusal(429, "startRun", dag="quick")["message"]

    def streams(self, count: int) -> str:
        """Of a daemon that may open 1,024 files."""
        with contextlib.ExitStack() as streams:
            for _ in range(60):
                streams.enter_context(self.client.listen())
            [message] = {self.client.refusal(503, "streamEvents")["message"] for _ in range(count - 60)}
            self.client("listRuns")
        return message
