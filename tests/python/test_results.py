"""What the Python package makes of a tool's result or exception, and of a tool outside a task."""

import asyncio
import dataclasses
import datetime
import decimal
import enum
import socket
import threading
import typing
import urllib.error
import urllib.request
import uuid
from pathlib import Path

import botocore.exceptions
import httpx
import pydantic
import pytest
import requests

import perdure
from perdure._observations import LOST, seen_in
from perdure._outcomes import ending_for, error_in, was_raised
from perdure._values import from_text, to_text


class Colour(enum.Enum):
    RED = "red"


class Order(pydantic.BaseModel):
    placed: datetime.date


class Payment(pydantic.BaseModel):
    order_id: str = pydantic.Field(serialization_alias="orderId")
    cents: typing.Annotated[int, pydantic.BeforeValidator(lambda euros: euros * 100)]
    order: Order


class Login(pydantic.BaseModel):
    pin: pydantic.SecretStr


class Point(typing.NamedTuple):
    x: int


@dataclasses.dataclass(frozen=True)
class Receipt:
    order: Order
    colours: set


@pytest.mark.parametrize(
    "value",
    [
        *("plain", "", "17", '{"a": 1}', "null", None, True, 2**80, 0.1, [1, "2"], (1, (2,)), b"\xff"),
        *(
            {1: "one"},
            {"$python": "tuple", "value": []},
            decimal.Decimal("1.10"),
            uuid.UUID(int=1),
            Path("a/b"),
        ),
        *(
            datetime.datetime(2026, 3, 1, tzinfo=datetime.UTC),
            Point(1),
            Payment(order_id="17", cents=5, order=Order(placed="2026-03-01")),
            Receipt(Order(placed="2026-03-01"), {Colour.RED}),
        ),
    ],
    ids=repr,
)
def test_a_result_reads_back_as_it_was(value):
    assert repr(from_text(to_text(value))) == repr(value)


def test_a_secret_is_neither_recorded_nor_passed_off_as_its_stars():
    text = to_text(Login(pin="1234"))

    assert "1234" not in text
    assert from_text(text, lambda shown: f"lost: {shown}").pin == "lost: **********"


def test_text_from_a_person_runs_nothing():
    assert from_text('{"$python": "subprocess:Popen", "value": "true"}') == "true"


def test_what_has_no_json_form_is_kept_as_text():
    loop = []
    loop.append(loop)

    assert from_text(to_text({"error": KeyError("k")})) == {"error": "'k'"}
    assert from_text(to_text(loop)) == "[[...]]"


@pytest.mark.parametrize(
    "get", [urllib.request.urlopen, httpx.get, requests.get], ids=lambda get: get.__module__
)
def test_a_refused_connection_leaves_no_doubt_and_a_timeout_does(get, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{silent.getsockname()[1]}"
        with pytest.raises((OSError, httpx.HTTPError)) as refused:
            get(url, timeout=30)
        silent.listen()
        with pytest.raises((OSError, httpx.HTTPError)) as unanswered:
            get(url, timeout=0.05)

    assert (LOST in seen_in(refused.value), LOST in seen_in(unanswered.value)) == (False, True)


@pytest.mark.parametrize(
    "get", [urllib.request.urlopen, httpx.get, requests.get], ids=lambda get: get.__module__
)
def test_a_refusal_does_not_excuse_the_backup_that_hung_up(get, monkeypatch):
    def hang_up():
        with backup.accept()[0] as connection:
            connection.recv(65536)

    def call():
        try:
            get(f"http://127.0.0.1:{primary.getsockname()[1]}", timeout=30)
        except (OSError, httpx.HTTPError):
            get(f"http://127.0.0.1:{backup.getsockname()[1]}", timeout=30)

    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with socket.socket() as primary, socket.create_server(("127.0.0.1", 0)) as backup:
        primary.bind(("127.0.0.1", 0))
        threading.Thread(target=hang_up).start()
        with pytest.raises((OSError, httpx.HTTPError)) as lost:
            call()

    assert LOST in seen_in(lost.value)


def test_doubt_is_found_behind_other_exceptions():
    wrapped = RuntimeError("the refund failed")
    wrapped.__cause__ = ExceptionGroup("several", [ValueError(), ConnectionResetError()])
    retried = ConnectionRefusedError()
    retried.__context__ = TimeoutError()

    assert [LOST in seen_in(error) for error in (wrapped, retried, ValueError())] == [True, True, False]


def status_errors(status, headers):
    response = requests.Response()
    response.status_code = status
    response.headers.update(headers)
    yield requests.HTTPError(response=response)
    yield urllib.error.HTTPError("http://pay", status, "", headers, None)
    yield httpx.HTTPStatusError("", request=None, response=httpx.Response(status, headers=headers))
    yield botocore.exceptions.ClientError(
        {"ResponseMetadata": {"HTTPStatusCode": status, "HTTPHeaders": headers}}, "Put"
    )


@pytest.mark.parametrize(("status", "headers"), [(404, {}), (520, {}), (503, {"Retry-After": "1"})])
def test_any_status_behind_an_exception_is_reported(status, headers):
    for cause in status_errors(status, headers):
        error = RuntimeError("the refund failed")
        error.__cause__ = cause

        assert seen_in(error) == [
            {"exception": "RuntimeError"},
            {"http_status": status, "retry_after": bool(headers)},
        ]


def test_more_than_the_engine_takes_is_reported_as_doubt():
    causes = [
        urllib.error.HTTPError("http://pay", status, "", {}, None) for status in (*range(400, 440), 504)
    ]

    assert seen_in(ExceptionGroup("many", causes)) == [LOST]


def test_an_exception_that_the_first_release_recorded_is_raised_again():
    result = '{"exception": "builtins:KeyError", "message": "\'k\'", "args": ["k"], "attributes": {}}'
    reply = {"step": 2, "outcome": "errored", "result": result, "error": {"message": "KeyError: 'k'"}}

    assert was_raised(reply)
    assert repr(error_in(reply, "charge")) == "KeyError('k')"


@pytest.mark.parametrize(
    "error", [KeyError("order"), urllib.error.HTTPError("http://pay", 402, "Pay up", {}, None)], ids=repr
)
def test_a_kept_exception_comes_back_as_its_class(error):
    again = error_in(ending_for(error, acts=True) | {"step": 2}, "charge")

    assert (type(again), str(again)) == (type(error), str(error))
    assert "--from-step 2" in str(again.__cause__)


def test_outside_a_task_a_tool_is_its_function_unless_it_needs_approval(monkeypatch):
    monkeypatch.delenv("PERDURE_STEP_TOKEN", raising=False)

    @perdure.tool(approval=lambda args: args["amount"] > 100)
    async def refund(amount):
        return amount

    assert asyncio.run(refund(5)) == 5
    with pytest.raises(perdure.UnsupportedToolDeferralError, match="refund needs approval"):
        asyncio.run(refund(500))


@pytest.mark.parametrize(
    "options",
    [
        {"effect": "twice"},
        {"approval": "never"},
        {"key": 1},
        {"effect": "read", "key": "a"},
        {"on_error": "retry"},
        {"repeat": True},
        {"parallel": "yes"},
    ],
)
def test_a_wrong_option_is_refused_where_it_is_written(options):
    with pytest.raises((TypeError, ValueError), match=list(options)[-1]):
        perdure.tool(**options)
