"""The admin API. docs/openapi.json describes the objects that it returns."""

import json
import os
import ssl
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Literal
from urllib.parse import quote, urlencode

from perdure._http import Endpoint

Object = dict[str, Any]
Omit = Sequence[Literal["instances", "outputs", "interrupts"]]


def _target(*segments: str, **query: object) -> str:
    path = "/api/v1/" + "/".join(quote(segment, safe="") for segment in segments)
    given = {name: value for name, value in query.items() if value is not None}
    return f"{path}?{urlencode(given)}" if given else path


def _parts(names: Sequence[str]) -> str | None:
    return (names if isinstance(names, str) else ",".join(names)) or None


class Client:
    """Talks to a daemon: at `url` with `token`, or else on the socket in the data folder.

    What is left out comes from PERDURE_SERVER, PERDURE_TOKEN and PERDURE_DATA. A refusal raises `ApiError`.
    Every method that returns a run's status takes `omit`, the parts to leave out. Threads may share a client.
    """

    def __init__(
        self,
        url: str | None = None,
        token: str | None = None,
        *,
        data: str | os.PathLike[str] | None = None,
        tls: ssl.SSLContext | None = None,
    ) -> None:
        if url is not None and data is not None:
            raise ValueError("give either url or data")
        if url is None and data is None:
            url = os.environ.get("PERDURE_SERVER") or None
        token = token or os.environ.get("PERDURE_TOKEN", "")
        if url is not None:
            self._endpoint = Endpoint(url, token, tls)
        else:
            self._endpoint = Endpoint(
                Path(data or os.environ.get("PERDURE_DATA") or ".perdure", "api.sock").absolute(), token
            )

    def get(self, *path: str, **query: object) -> Object:
        """Any route below /api/v1, as in `get("pools")`."""
        reply: Object = self._endpoint.call("GET", _target(*path, **query))
        return reply

    def post(self, *path: str, **body: object) -> Object:
        """Any route below /api/v1, as in `post("pools", "crm", size=4)`."""
        reply: Object = self._endpoint.call("POST", _target(*path), body)
        return reply

    def _pages(self, name: str, /, **query: object) -> Iterator[Object]:
        cursor = None
        while True:
            page = self.get(name, cursor=cursor, **query)
            yield from page[name]
            if not (cursor := page["next_cursor"]):
                return

    def trigger(
        self,
        dag: str,
        params: Mapping[str, object] | None = None,
        *,
        run_id: str | None = None,
        date: str | None = None,
        wait: str | None = None,
        omit: Omit = (),
    ) -> Object:
        """Starts a run, at most once for a `run_id`. `wait` is as for `status`."""
        return self.post(
            "runs", dag=dag, params=dict(params or {}), run_id=run_id, date=date, wait=wait, omit=_parts(omit)
        )

    def status(self, run_id: str, *, wait: str | None = None, omit: Omit = ()) -> Object:
        """With `wait`, such as "30s", it returns when the run has ended or waits for a person, or after that time."""
        return self.get("runs", run_id, wait=wait, omit=_parts(omit))

    def runs(
        self, *, dag: str | None = None, state: str | None = None, since: str | None = None
    ) -> Iterator[Object]:
        """Newest first. `state` may list several, with commas."""
        return self._pages("runs", dag=dag, state=state, since=since)

    def journal(self, run_id: str, task: str) -> Object:
        return self.get("runs", run_id, "tasks", task, "journal")

    def logs(self, run_id: str, task: str, *, after: int | None = None) -> Object:
        return self.get("runs", run_id, "tasks", task, "logs", after=after)

    def retry(
        self,
        run_id: str,
        task: str | None = None,
        *,
        downstream: bool = False,
        repeat_effects: bool | Sequence[str] = False,
        dry_run: bool = False,
        omit: Omit = (),
    ) -> Object:
        return self.post(
            "runs",
            run_id,
            "retry",
            task=task,
            downstream=downstream,
            repeat_effects=repeat_effects,
            dry_run=dry_run,
            omit=_parts(omit),
        )

    def clear(
        self,
        run_id: str,
        task: str | None = None,
        *,
        downstream: bool = False,
        upstream: bool = False,
        only_failed: bool = False,
        from_step: int | None = None,
        repeat_effects: bool | Sequence[str] = False,
        dry_run: bool = False,
        omit: Omit = (),
    ) -> Object:
        return self.post(
            "runs",
            run_id,
            "clear",
            task=task,
            downstream=downstream,
            upstream=upstream,
            only_failed=only_failed,
            from_step=from_step,
            repeat_effects=repeat_effects,
            dry_run=dry_run,
            omit=_parts(omit),
        )

    def cancel(self, run_id: str, *, undo: bool = False, dry_run: bool = False, omit: Omit = ()) -> Object:
        return self.post("runs", run_id, "cancel", undo=undo, dry_run=dry_run, omit=_parts(omit))

    def undo(self, run_id: str, task: str | None = None, *, dry_run: bool = False, omit: Omit = ()) -> Object:
        return self.post("runs", run_id, "undo", task=task, dry_run=dry_run, omit=_parts(omit))

    def resume(self, run_id: str, *, omit: Omit = ()) -> Object:
        return self.post("runs", run_id, "resume", omit=_parts(omit))

    def inbox(self, *, dag: str | None = None) -> Iterator[Object]:
        """The open interrupts, those of the newest run first."""
        return self._pages("interrupts", dag=dag)

    def approve(
        self,
        interrupt_id: str,
        *,
        arguments: Mapping[str, object] | None = None,
        note: str | None = None,
        by: str | None = None,
        omit: Omit = (),
    ) -> Object:
        """`arguments` replace all of the call's."""
        edited = None if arguments is None else dict(arguments)
        return self.post(
            "interrupts", interrupt_id, "approve", arguments=edited, note=note, by=by, omit=_parts(omit)
        )

    def reject(
        self, interrupt_id: str, *, note: str | None = None, by: str | None = None, omit: Omit = ()
    ) -> Object:
        return self.post("interrupts", interrupt_id, "reject", note=note, by=by, omit=_parts(omit))

    def resolve(
        self,
        interrupt_id: str,
        outcome: Literal["ran", "not_ran"],
        *,
        output: str | None = None,
        note: str | None = None,
        by: str | None = None,
        omit: Omit = (),
    ) -> Object:
        """Settles a call whose outcome is unknown."""
        return self.post(
            "interrupts",
            interrupt_id,
            "resolve",
            outcome=outcome,
            output=output,
            note=note,
            by=by,
            omit=_parts(omit),
        )

    def answer(
        self,
        interrupt_id: str,
        value: object,
        *,
        note: str | None = None,
        by: str | None = None,
        omit: Omit = (),
    ) -> Object:
        """Answers a question. `reject` declines it."""
        return self.post(
            "interrupts", interrupt_id, "answer", value=value, note=note, by=by, omit=_parts(omit)
        )

    def signal(
        self,
        name: str,
        key: str | int = "",
        payload: object = None,
        *,
        id: str | None = None,
        keep: str | None = None,
    ) -> Object:
        """Sends a signal, at most once for an `id`. If no run waits for it yet, it is kept for `keep`."""
        return self.post("signals", name=name, key=key, payload=payload, id=id, keep=keep)

    def signals(self, name: str | None = None, key: str | int | None = None) -> Iterator[Object]:
        """Those that no run has taken."""
        return self._pages("signals", name=name, key=key)

    def tell(self, run_id: str, task: str, text: str, *, omit: Omit = ()) -> Object:
        return self.post("runs", run_id, "tasks", task, "tell", text=text, omit=_parts(omit))

    def sessions(self, *, dag: str | None = None) -> Iterator[Object]:
        return self._pages("sessions", dag=dag)

    def session(self, dag: str, key: str | int, *, limit: int | None = None) -> Object:
        """With its latest turns, oldest first."""
        return self.get("sessions", "turns", dag=dag, key=key, limit=limit)

    def file(self, sha256: str) -> bytes:
        with self._endpoint.open("GET", _target("files", sha256)) as response:
            return response.read()

    def usage(self, *, since: str | None = None, by: str | None = None, dag: str | None = None) -> Object:
        """`by` is as on the command line: "dag,model,day" or some of them."""
        return self.get("usage", since=since, by=by, dag=dag)

    def budgets(self) -> Iterator[Object]:
        return self._pages("budgets")

    def dags(self) -> Iterator[Object]:
        return self._pages("dags")

    def pause(self, dag: str) -> Object:
        return self.post("dags", dag, "pause")

    def unpause(self, dag: str) -> Object:
        return self.post("dags", dag, "unpause")

    @contextmanager
    def events(self, *, run_id: str | None = None, types: Sequence[str] = ()) -> Iterator[Iterator[Object]]:
        """All that happens after the `with` block is entered, until the daemon stops."""
        with self._endpoint.open("GET", _target("events", run=run_id, type=_parts(types))) as response:
            yield (json.loads(line[5:]) for line in response if line.startswith(b"data:"))
