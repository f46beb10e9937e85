"""Webhooks: only a genuine delivery counts, it counts once, and none that was acknowledged is lost."""

import base64
import json
import signal
import subprocess
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from urllib.parse import urlencode

import pytest
from postgres import on_both_stores
from senders import SCHEMES, SECRET, Delivery, signed, webhook
from triggered import Triggered, recording_dag
from waiting import eventually

HOOK = "desk/ticket"
FORM = {"Content-Type": "application/x-www-form-urlencoded"}
OTHER_SECRET = "whsec_" + base64.b64encode(b"the key of somebody else").decode()


@pytest.fixture(autouse=True)
def secret(perdure):
    perdure.env["HOOK"] = SECRET


def desk_dag(server, scheme="standard", hook=None, **keys):
    trigger = {"webhook": webhook(scheme, **hook or {}), "params": {"text": "{{ body.text }}"}} | keys
    return recording_dag(server, ticket=trigger)


def desk(perdure, server, *args, **keys):
    return Triggered(perdure, server, {"desk": desk_dag(server, *args, **keys)})


def state_of(api, delivery, hook=HOOK):
    return delivery.send(api.stranger, hook).json["state"]


@pytest.mark.parametrize("scheme", SCHEMES)
def test_only_what_the_sender_has_signed_starts_a_run_and_only_once(perdure, server, scheme):
    api = desk(perdure, server, scheme)
    body = {"id": "evt_1", "event_id": "Ev1", "text": "Grüße 🙂"}
    genuine = signed(body, scheme, "d1")

    Delivery(genuine.body).send(api.stranger, HOOK, 401)
    Delivery(genuine.body).send(api.caller("admin"), HOOK, 401)
    replace(genuine, body=genuine.body + b" ").send(api.stranger, HOOK, 401)
    signed(body, scheme, "d1", secret=OTHER_SECRET).send(api.stranger, HOOK, 401)
    assert perdure.runs() == {}
    for delivery in (genuine, genuine, signed(body, scheme, "d1", age=5)):
        delivery.send(api.stranger, HOOK)
    signed({"id": "evt_2", "event_id": "Ev2", "text": "next"}, scheme, "d2").send(api.stranger, HOOK)

    assert sorted(api.recorded(2)) == ["Grüße 🙂", "next"]
    assert api.states() == [*["refused"] * 4, "started", "duplicate", "duplicate", "started"]
    assert api.deliveries()[4]["id"] == {"stripe": "evt_1", "slack": "Ev1", "hmac": None}.get(scheme, "d1")


@pytest.mark.parametrize("scheme", ["standard", "stripe", "slack"])
def test_a_stale_or_future_timestamp_is_refused(perdure, server, scheme):
    api = desk(perdure, server, scheme)

    for age, side in ((400, "past"), (-400, "future")):
        assert side in signed({"text": "a"}, scheme, age=age).send(api.stranger, HOOK, 401).error["message"]
    signed({"text": "b"}, scheme, age=200).send(api.stranger, HOOK)

    assert api.recorded(1) == ["b"]


def test_a_captured_delivery_is_not_made_new_by_a_header(perdure, server):
    api = desk(perdure, server, "github", when="headers['x-github-event'] == 'issues'")
    wanted = signed({"text": "a"}, "github")
    unwanted = signed({"text": "b"}, "github").with_headers({"X-GitHub-Event": "star"})
    assert [state_of(api, each) for each in (wanted, unwanted)] == ["started", "filtered"]
    api.recorded(1)
    api.crash()

    assert state_of(api, wanted.with_headers({"X-GitHub-Delivery": "later"})) == "duplicate"
    assert (
        state_of(api, unwanted.with_headers({"X-GitHub-Delivery": "x", "X-GitHub-Event": "issues"}))
        == "duplicate"
    )
    assert state_of(api, signed({"text": "c"}, "github", "later")) == "started"
    assert api.recorded(2) == ["a", "c"]


def test_nor_by_an_id_that_the_trigger_reads_from_a_header(perdure, server):
    api = desk(perdure, server, "stripe", id="headers['x-id']")
    first, resent = (signed({"text": "a"}, "stripe", age=age).with_headers({"X-Id": "1"}) for age in (9, 0))
    assert [state_of(api, each) for each in (first, resent)] == ["started", "duplicate"]
    api.recorded(1)
    api.crash()

    assert {state_of(api, each.with_headers({"X-Id": "2"})) for each in (first, resent)} == {"duplicate"}
    assert len(perdure.runs()) == 1


def test_an_id_makes_different_deliveries_one_and_a_filtered_one_does_not_use_it_up(perdure, server):
    api = desk(perdure, server, id="body.order", when="body.paid")

    bodies = [
        {"order": 17, "paid": paid, "text": text} for paid, text in ((False, "a"), (True, "b"), (True, "c"))
    ]

    assert [state_of(api, signed(body)) for body in bodies] == ["filtered", "started", "duplicate"]
    assert api.recorded(1) == ["b"]


@on_both_stores
def test_copies_that_come_at_once_start_one_run_and_send_one_signal(perdure, server):
    dag = desk_dag(server)
    dag["triggers"]["reply"] = {"webhook": webhook(), "signal": {"name": "reply", "key": "{{ body.text }}"}}
    api = Triggered(perdure, server, {"desk": dag})
    copies = [signed({"text": "a"}, id="d1", age=age % 4) for age in range(12)]

    with ThreadPoolExecutor(12) as threads:
        for hook, first in ((HOOK, "started"), ("desk/reply", "signalled")):
            states = threads.map(lambda each, hook=hook: state_of(api, each, hook), copies)
            assert sorted(states) == [*["duplicate"] * 11, first]

    assert api.recorded(1) == ["a"]
    assert [each["payload"] for each in perdure.json("signals")] == [{"text": "a"}]


def test_copies_that_come_to_different_daemons_start_one_run(perdure, server, cluster):
    cluster.write(desk=desk_dag(server))
    machines = cluster.start_three()
    sends = [(signed({"text": n}, id=f"d{n}", age=age), machines[age]) for n in range(8) for age in range(3)]

    with ThreadPoolExecutor(6) as threads:
        states = list(threads.map(lambda send: send[0].send(send[1].api, HOOK).json["state"], sends))

    assert states.count("started") == 8
    eventually(lambda: list(perdure.runs().values()) == ["success"] * 8, "the runs")
    assert sorted(each["text"] for each in server.tool("record").arguments) == list(range(8))


@on_both_stores
def test_what_was_acknowledged_survives_a_kill_and_a_redelivery_adds_nothing(perdure, server):
    dag = desk_dag(server) | {"tasks": {"note": {"value": "{{ params.text }}"}}}
    api = Triggered(perdure, server, {"desk": dag})
    deliveries = [signed({"text": n}) for n in range(30)]
    connections = [api.stranger.connect() for _ in deliveries]
    for connection, delivery in zip(connections, deliveries, strict=True):
        connection.send(delivery.encode(api.stranger, HOOK))
    acknowledged = {connection.response().json["run_id"] for connection in connections[:5]}
    api.crash()

    assert acknowledged <= perdure.runs().keys()
    for connection, delivery in zip(connections, deliveries, strict=True):
        with connection:
            delivery.send(api.stranger, HOOK)
    assert sorted(api.local.ended(run).task("note")["output"] for run in perdure.runs()) == list(range(30))
    assert api.states().count("started") == 30


def test_a_signal_reaches_the_run_that_waits_even_while_the_dag_is_paused(perdure, server):
    reply = {
        "webhook": webhook(),
        "signal": {"name": "reply", "key": "{{ body.to }}", "payload": "{{ body.text }}"},
    }
    dag = {"triggers": {"reply": reply}, "tasks": {"hear": {"wait_for": {"signal": "reply", "key": "17"}}}}
    api = Triggered(perdure, server, {"desk": dag})
    assert api.local.finish("desk", "r1")["state"] == "waiting"
    perdure("pause", "desk")

    assert signed({"to": 17, "text": "yes"}).send(api.stranger, "desk/reply").json == {
        "state": "signalled",
        "run_id": "r1",
    }
    assert perdure.ended().task("hear")["output"] == "yes"


def test_forms_are_read_and_a_body_is_never_a_template(perdure, server):
    dag = recording_dag(
        server, **{s: {"webhook": webhook(s), "params": {"text": "{{ body }}"}} for s in SCHEMES}
    )
    api = Triggered(perdure, server, {"desk": dag})
    wrapped = urlencode({"payload": json.dumps({"n": 1})})
    cases = [
        ("slack", "command=%2Frefund&text=order+17+%C3%A9&a=1&a=2&a=3", {"command": "/refund", "text": "order 17 é", "a": ["1", "2", "3"]}),
        ("slack", wrapped, {"n": 1}),
        ("github", wrapped, {"n": 1}),
        ("hmac", wrapped, {"payload": '{"n": 1}'}),
        ("hmac", '{"text": "{{ secrets.HOOK }} {{ 1 / 0 }}"}', {"text": "{{ secrets.HOOK }} {{ 1 / 0 }}"}),
    ]  # fmt: skip

    for count, (scheme, text, read) in enumerate(cases, 1):
        signed(text, scheme).with_headers(FORM).send(api.stranger, f"desk/{scheme}")
        assert api.recorded(count)[-1] == read


def test_slack_gets_its_challenge_back_and_otherwise_an_empty_body(perdure, server):
    api = desk(perdure, server, "slack")
    check = {"type": "url_verification", "challenge": "3eZbrw1aB"}

    signed(check, "slack", secret="another").send(api.stranger, HOOK, 401)
    assert signed(check, "slack").send(api.stranger, HOOK).body == b"3eZbrw1aB"
    assert signed({"text": "a"}, "slack").send(api.stranger, HOOK).body == b""
    assert api.recorded(1) == ["a"]


def test_a_delivery_that_cannot_be_used_says_why_and_works_once_the_file_is_mended(perdure, server):
    api = desk(perdure, server)
    delivery = signed({"words": "a"})

    assert "not JSON" in signed("<xml/>").send(api.stranger, HOOK, 400).error["message"]
    assert "body.text" in delivery.send(api.stranger, HOOK, 400).error["message"]
    assert api.states() == ["failed", "failed"] and "body.text" in perdure("deliveries", "desk").out
    api.daemon.wait_for("trigger", level="error")
    perdure.write(desk_dag(server, params={"text": "{{ body.words }}"}), "dags/desk.json")

    eventually(lambda: delivery.send(api.stranger, HOOK, None).status == 200, "the file to be read again")
    assert api.recorded(1) == ["a"]


def test_a_body_over_the_limit_is_refused_before_it_has_come(perdure, server):
    api = desk(perdure, server, hook={"max_bytes": 100})
    large, fitting = (signed(json.dumps({"text": "a"}).ljust(size)) for size in (101, 100))

    def chunked(delivery, end):
        headers = [f"{name}: {value}" for name, value in delivery.headers.items()]
        head = api.stranger.head("POST", f"/hooks/{HOOK}", "Transfer-Encoding: chunked", *headers)
        return head + b"%x\r\n%b\r\n%b" % (len(delivery.body), delivery.body, end)

    for sent, status in [
        (large.encode(api.stranger, HOOK).removesuffix(large.body), 413),
        (chunked(large, b""), 413),
        (Delivery(b"unsigned").encode(api.stranger, HOOK).removesuffix(b"unsigned"), 401),
        (chunked(fitting, b"0\r\n\r\n"), 200),
    ]:
        with api.stranger.connect() as connection:
            assert connection.send(sent).response().status == status
    assert api.recorded(1) == ["a"]


def test_only_the_sender_can_use_up_the_rate_limit_or_fill_the_list(perdure, server):
    api = desk(perdure, server, hook={"max_per_minute": 2})
    captured = signed({"text": "a"})
    assert state_of(api, captured) == "started"

    for _ in range(130):
        captured.send(api.stranger, HOOK)
        replace(captured, body=b"{}").send(api.stranger, HOOK, 401)

    assert state_of(api, signed({"text": "b"})) == "started"
    over = eventually(
        lambda: (r := signed({"text": "c"}).send(api.stranger, HOOK, None)).status != 200 and r, "the limit"
    )
    assert over.status == 429 and "max_per_minute" in over.error["message"]
    assert state_of(api, captured) == "duplicate"
    states = api.states()
    assert (
        100 <= states.count("refused") < 110
        and 100 <= states.count("duplicate") < 110
        and "deferred" in states
    )


def test_other_paths_and_methods_tell_a_stranger_nothing(perdure, server):
    api = desk(perdure, server)

    for hook in ("desk/tickets", "desks/ticket"):
        assert "ticket" not in signed({}).send(api.stranger, hook, 404).error["message"]
    with api.stranger.connect() as connection:
        assert connection.send(api.stranger.head("GET", f"/hooks/{HOOK}")).refusal().status == 405
    assert api.deliveries() == []


def test_without_its_secret_a_webhook_takes_nothing_and_with_two_it_takes_either(perdure, server):
    del perdure.env["HOOK"]
    settings = perdure.folder / perdure.write("HOOK=\n", "secrets.env")
    settings.chmod(0o600)
    dag = desk_dag(server, "hmac", {"secret": ["{{ secrets.HOOK }}", "{{ secrets.NEXT }}"]})
    api = Triggered(perdure, server, {"desk": dag}, "--env-file", "secrets.env")

    assert (
        "HOOK" not in signed({"text": "a"}, "hmac", secret="").send(api.stranger, HOOK, 503).error["message"]
    )
    assert "no value for secrets.HOOK" in api.deliveries()[0]["reason"]
    settings.write_text(f"HOOK={SECRET}\nNEXT={OTHER_SECRET}\n")
    api.daemon.process.signal(signal.SIGHUP)
    api.daemon.wait_for("env_reloaded")

    assert state_of(api, signed({"text": "a"}, "hmac")) == "started"
    assert state_of(api, signed({"text": "a"}, "hmac", secret=OTHER_SECRET)) == "duplicate"
    assert state_of(api, signed({"text": "b"}, "hmac", secret=OTHER_SECRET)) == "started"


def test_a_daemon_that_does_not_listen_says_that_its_webhooks_are_out_of_reach(perdure, server):
    assert "--listen" in perdure.serve({"desk": desk_dag(server)}).wait_for("trigger")["message"]


def holds(folder, text):
    """Whether a file has the text, which must be one that does not compress."""
    return subprocess.run(["grep", "-rqaF", "-D", "skip", "--", text, folder], check=False).returncode == 0


def test_a_secret_in_a_body_or_a_signature_is_not_stored(perdure, server):
    dag = desk_dag(server, params={"text": "{{ [body.text, headers] }}"}) | {"tasks": {"note": {"value": 1}}}
    dag["triggers"]["loud"] = {"webhook": webhook(), "params": {"text": "{{ upper(body.text) }}"}}
    dag["triggers"]["reply"] = {"webhook": webhook(), "signal": {"name": "reply"}}
    api = Triggered(perdure, server, {"desk": dag})
    delivery = signed({"text": f"qZ7xK2mW {SECRET}"})
    perdure("pause", "desk")

    run = delivery.send(api.stranger, HOOK).json["run_id"]
    delivery.send(api.stranger, "desk/loud", 400)
    delivery.send(api.stranger, "desk/reply")
    perdure("unpause", "desk")

    assert perdure.ended(run)["params"]["text"][0].startswith("qZ7xK2mW ***")
    assert holds(perdure.data, "qZ7xK2mW")
    for text in (SECRET, SECRET.upper(), delivery.headers["webhook-signature"]):
        assert not holds(perdure.data, text)


@on_both_stores
def test_a_paused_dag_holds_its_events_through_a_kill_and_starts_them_in_order(perdure, server):
    api = Triggered(perdure, server, {"desk": desk_dag(server) | {"concurrency": {"key": "one"}}})
    api.local("pauseDag", "desk")
    deliveries = [signed({"text": n}) for n in range(20)]

    assert [state_of(api, each) for each in (*deliveries, deliveries[0])] == [*["held"] * 20, "duplicate"]
    api.crash()
    assert perdure.runs() == {} and "Held: 20 desk" in perdure("deliveries").out
    api.local("unpauseDag", "desk")
    state_of(api, signed({"text": 20}))

    assert api.recorded(21) == list(range(21))
    assert api.states().count("started") == 21 and api.local("listDeliveries")["held"] == {}


def test_a_full_queue_holds_events_until_there_is_room(perdure, server):
    api = Triggered(perdure, server, {"desk": desk_dag(server)}, "--queue-size", "1")
    busy = server.tool("record").hold_next()

    assert [state_of(api, signed({"text": n})) for n in range(4)] == ["started", "held", "held", "held"]
    assert len(perdure.runs()) == 1
    busy.release()

    assert api.recorded(4) == [0, 1, 2, 3]


def test_held_events_can_be_dropped_and_one_that_no_longer_fits_can_be_sent_again(perdure, server):
    api = desk(perdure, server)
    perdure("pause", "desk")
    dropped, unfit = signed({"text": "a"}), signed({"text": "b"})
    state_of(api, dropped)
    api.daemon.stop()
    assert perdure("drop-held", "desk").out == "Dropped 1 held event of desk.\n"
    api.start_again()
    state_of(api, unfit)
    api.daemon.stop()
    stricter = desk_dag(server, params={"text": "{{ body.text }}", "more": 1})
    perdure.write(stricter | {"params": {"text": None, "more": None}}, "dags/desk.json")
    perdure("unpause", "desk")
    api.start_again()

    eventually(lambda: api.states() == ["dropped", "failed"], "the held event to fail")
    assert [state_of(api, each) for each in (dropped, unfit)] == ["duplicate", "started"]
    assert api.recorded(1) == ["b"]


def test_a_purge_leaves_nothing_of_a_body_and_its_repeat_still_starts_nothing(perdure, server):
    api = desk(perdure, server, id="body.text")
    perdure("pause", "desk")
    delivery = signed({"text": "qZ7xK2mWp9Lf"})
    run = delivery.send(api.stranger, HOOK).json["run_id"]
    perdure("unpause", "desk")
    perdure.ended(run)
    assert holds(perdure.data, "qZ7xK2mWp9Lf")

    perdure("purge", run)

    assert not holds(perdure.data, "qZ7xK2mWp9Lf")
    assert delivery.send(api.stranger, HOOK).json == {"state": "duplicate", "run_id": run}
    assert server.tool("record").count == 1


def test_a_restore_pauses_dags_with_triggers_even_those_newer_than_the_backup(perdure, server):
    api = desk(perdure, server)
    perdure("backup", "backup")
    api.daemon.stop()
    perdure.write(desk_dag(server), "dags/newer.json")
    perdure.data.rename(perdure.folder / "lost")

    assert perdure.json("restore", "backup")["paused_dags"] == ["desk"]
    api.start_again()

    assert [state_of(api, signed({"text": "a"}), hook) for hook in (HOOK, "newer/ticket")] == ["held", "held"]


def test_the_commands_show_triggers_and_page_through_their_deliveries(perdure, server):
    api = Triggered(perdure, server, {"desk": desk_dag(server), "other": desk_dag(server)})
    for n in range(5):
        state_of(api, signed({"text": n}, id=f"d{n}"), "other/ticket" if n % 2 else HOOK)

    line = "trigger ticket starts a run on POST /hooks/desk/ticket\n"
    assert line in perdure("validate", "dags/desk.json").out and f"desk: {line}" in perdure("dags").out
    pages = [
        [each["id"] for each in page["deliveries"]] for page in api.local.pages("listDeliveries", limit=2)
    ]
    assert pages == [["d4", "d3"], ["d2", "d1"], ["d0"]]
    assert [each["id"] for each in perdure.json("deliveries", "other")] == ["d3", "d1"]
    assert '"desk"' in perdure.refusal("deliveries", "dusk", code=None)["message"]
    assert perdure.status(api.deliveries()[0]["run_id"])["created_by"] == "trigger ticket"


def test_a_number_that_does_not_fit_is_kept_as_text(perdure, server):
    api = desk(perdure, server)

    assert state_of(api, signed('{"text": 123456789012345678901234}', "standard", "d1")) == "started"

    assert api.recorded(1) == ["123456789012345678901234"]
