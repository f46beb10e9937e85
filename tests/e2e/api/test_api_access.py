"""Who may call what, and the record of who did."""

import os
import pwd
import stat
import subprocess
from dataclasses import replace

import pytest
from api import QUICK, Api
from api_requests import Stage
from api_spec import OPERATIONS, ROLES

GUARDED = [name for name, operation in OPERATIONS.items() if operation.role]
OWNER = pwd.getpwuid(os.getuid()).pw_name


@pytest.mark.parametrize("role", ROLES)
def test_a_role_can_do_what_the_file_says_and_nothing_else(perdure, server, role):
    stage = Stage(perdure, server)
    client = stage.caller(role)
    forbidden = stage.prepare_all([name for name, each in OPERATIONS.items() if not each.allows(role)])
    before = stage.records()

    for call in forbidden:
        assert OPERATIONS[call.name].role in call.is_refused(403, client)["message"]

    assert stage.records() == before
    for name, operation in OPERATIONS.items():
        if operation.allows(role):
            stage.prepare(name).succeeds(client)


def test_only_the_health_check_is_open_and_only_triggers_and_answers_need_no_admin():
    assert OPERATIONS.keys() - GUARDED == {"getHealth"}
    changes = {name: each.role for name, each in OPERATIONS.items() if each.method != "GET"}
    assert {name: role for name, role in changes.items() if role != "admin"} == {
        "startRun": "trigger",
        "approveInterrupt": "approver",
        "rejectInterrupt": "approver",
        "resolveInterrupt": "approver",
        "answerInterrupt": "approver",
        "sendSignal": "trigger",
    }


def test_every_route_refuses_a_missing_wrong_or_revoked_token_on_loopback(perdure, server):
    stage = Stage(perdure, server)
    good, revoked = stage.caller("admin").token, stage.caller("admin", "former")
    revoked("listTokens")
    stage.local("revokeToken", "former")
    calls = stage.prepare_all(GUARDED)
    before = stage.records()

    for token in (None, "", "admin", good[:-1], good + "0", good.upper(), revoked.token):
        client = stage.stranger.bearing(token)
        for call in calls:
            assert good[8:-1] not in call.is_refused(401, client)["message"]
        assert client("getHealth") == {"status": "ok", "daemon": True}

    assert stage.records() == before


def test_a_token_counts_only_as_a_bearer_header_and_only_for_its_own_request(perdure):
    api = Api(perdure, {})
    admin, stranger = api.caller("admin"), api.stranger

    with admin.connect() as connection:
        assert connection.send(admin.encode("listRuns")).response().status == 200
        for request in (
            stranger.encode("listRuns"),
            stranger.encode("listRuns", token=admin.token),
            stranger.head("GET", "/api/v1/runs", f"Authorization: Basic {admin.token}"),
            stranger.head("GET", "/api/v1/runs", f"Cookie: token={admin.token}"),
            stranger.head("GET", "/no/such/route"),
            stranger.head("POST", "/healthz"),
        ):
            assert connection.send(request).refusal().status == 401


def test_a_token_revoked_while_its_body_is_awaited_starts_nothing(perdure):
    api = Api(perdure, {"quick": QUICK})
    client, body = api.caller("trigger"), b'{"dag": "quick"}'

    with client.connect() as connection:
        connection.send(
            client.head("POST", "/api/v1/runs", f"Content-Length: {len(body)}", "Expect: 100-continue")
        )
        assert connection.channel.recv(100) == b"HTTP/1.1 100 Continue\r\n\r\n"
        api.local("revokeToken", "trigger")

        assert connection.send(body).refusal().status == 401
    assert api.local("listRuns")["runs"] == []


@pytest.mark.parametrize("form", ["content", "document"])
def test_only_an_admin_can_submit_a_file(perdure, form):
    api = Api(perdure, {})
    dag = {
        "content": "tasks: {a: {shell: echo a >> ran}}",
        "document": {"tasks": {"a": {"shell": "echo a >> ran"}}},
    }
    file = {"path": str(perdure.folder / "own.yaml"), form: dag[form]}

    for role in ("viewer", "trigger", "approver"):
        api.caller(role).refusal(403, "startRun", file=file)
    assert api.local("listRuns")["runs"] == []

    api.caller("admin")("startRun", file=file, run_id="r1")
    assert (api.local.ended("r1")["dag"], perdure.lines("ran")) == ("own", ["a"])


def test_a_trigger_cannot_take_the_run_id_of_another_dags_tick(perdure, server):
    stage = Stage(perdure, server)

    stage.caller("trigger").refusal(400, "startRun", dag="quick", run_id="leap@2020-02-29T00:00:00Z")

    [tick] = stage.local("backfillDag", "leap", **{"from": "2020-01-01", "to": "2020-12-31"})["runs"]
    assert (tick["action"], stage.local.ended(tick["run_id"])["dag"]) == ("create", "leap")


def test_revoking_a_token_ends_its_streams_and_no_others(perdure):
    api = Api(perdure, {"quick": QUICK})
    leaving, staying = api.caller("viewer", OWNER), api.caller("viewer", "staying")

    with (
        leaving.listen() as first,
        leaving.listen(run="r1") as second,
        staying.listen() as other,
        api.local.listen() as owners,
    ):
        api.local("revokeToken", OWNER)
        api.local.finish("quick", "r1")

        assert (list(first), list(second)) == ([], [])
        assert other.until(type="released") == owners.until(type="released")


def test_tokens_are_in_no_stored_byte_and_outlast_a_crash(perdure):
    api = Api(perdure, {"quick": QUICK})
    kept, revoked = api.caller("trigger", "kept-token"), api.caller("admin", "revoked")
    kept.finish("quick", "r1")
    api.local("revokeToken", "revoked")
    shown = b"".join(api.local.request(name).body for name in ("listTokens", "listChanges", "getMetrics"))
    logged = api.daemon.process.kill().err.encode()

    stored = b"".join(path.read_bytes() for path in perdure.data.rglob("*") if path.is_file())
    assert b"kept-token" in stored
    for client in (kept, revoked):
        secret = client.token.removeprefix("perdure_")
        assert len(secret) == 64
        assert secret.encode() not in stored + shown + logged and bytes.fromhex(secret) not in stored

    api = Api(perdure, {})
    assert [(each["name"], each["role"]) for each in api.local("listTokens")["tokens"]] == [
        ("kept-token", "trigger")
    ]
    assert api.stranger.bearing(kept.token).finish("quick", "r2")["created_by"] == "kept-token"
    api.stranger.bearing(kept.token).refusal(403, "listTokens")
    api.stranger.bearing(revoked.token).refusal(401, "listRuns")

    api.caller("admin", "revoked")("listRuns")
    api.stranger.bearing(revoked.token).refusal(401, "listRuns")


def test_a_token_made_without_a_daemon_works_once_one_starts(perdure):
    token = perdure("token", "create", "ci", "--role", "trigger").out.removesuffix("\n")
    api = Api(perdure, {"quick": QUICK})

    assert api.stranger.bearing(token).finish("quick", "r1")["created_by"] == "ci"
    assert perdure.json("token", "list") == api.local("listTokens")["tokens"]
    perdure("token", "revoke", "ci")
    api.stranger.bearing(token).refusal(401, "listRuns")


def test_a_run_records_who_started_and_who_changed_it(perdure, server):
    stage = Stage(perdure, server)
    ci, ann = stage.caller("trigger", "ci"), stage.caller("admin", "ann")

    assert ci.finish("quick", "r1")["created_by"] == "ci"
    assert ann("startRun", dag="quick", run_id="r1")["created_by"] == "ci"
    assert ci("getRun", "done")["created_by"] == OWNER
    for call in stage.prepare_all(["cancelRun", "retryRun", "clearRun", "markTask", "resolveInterrupt"]):
        run = ann(call.name, *call.ids, **call.inputs)["run_id"]
        task = ann.ended(run)["tasks"][0]["id"]
        assert {each.get("caller") for each in ann("getLogs", run, task)["entries"]} >= {"ann"}, call.name
    assert ann("getJournal", run, task)["interrupts"][0]["answer"]["caller"] == "ann"
    stage.daemon.wait_for("run", run_id="r1", caller="ci")


def test_changes_outside_runs_are_listed_with_their_caller(perdure, server):
    stage = Stage(perdure, server)
    ann = stage.caller("admin", "ann")
    assert ann("pauseDag", "leap")["paused_by"] == "ann"
    ann("pauseDag", "leap")
    ann("unpauseDag", "leap")
    ann("sizePool", "gpu", size=2)
    period = {"from": "2020-01-01", "to": "2020-12-31"}
    ann("backfillDag", "leap", **period, dry_run=True)
    [tick] = ann("backfillDag", "leap", **period)["runs"]
    assert ann("createToken", name="bob", role="viewer")["created_by"] == "ann"
    ann("revokeToken", "bob")
    stage.daemon.process.kill()
    api = Api(perdure, {}).local

    changes = [each for page in api.pages("listChanges", limit=3) for each in page["changes"]]

    assert [(each["caller"], each["action"], each["subject"]) for each in reversed(changes)] == [
        (OWNER, "size_pool", "closed=0"),
        (OWNER, "create_token", "ann=admin"),
        ("ann", "pause", "leap"),
        ("ann", "unpause", "leap"),
        ("ann", "size_pool", "gpu=2"),
        ("ann", "backfill", "leap 2020-01-01..2020-12-31"),
        ("ann", "create_token", "bob=viewer"),
        ("ann", "revoke_token", "bob"),
    ]
    assert api("getRun", tick["run_id"])["created_by"] == "ann"


def test_the_socket_and_the_data_folder_are_the_owners_alone_whatever_the_umask(perdure):
    usual = os.umask(0)
    try:
        perdure.serve({})
    finally:
        os.umask(usual)

    paths = (perdure.data, perdure.data / "store", perdure.data / "api.sock")
    assert [stat.S_IMODE(path.stat().st_mode) for path in paths] == [0o700, 0o700, 0o600]


def serve_tls(perdure):
    make = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2 -subj /CN=test"
    files = "-keyout key.pem -out cert.pem -addext subjectAltName=IP:127.0.0.1"
    subprocess.run(f"{make} {files}".split(), cwd=perdure.folder, check=True, capture_output=True)
    dag = {"tasks": {"greet": {"shell": "echo hello; echo aside >&2"}}}
    api = Api(perdure, {"quick": dag}, "--tls-cert", "cert.pem", "--tls-key", "key.pem")
    api.stranger = replace(api.stranger, certificate=perdure.folder / "cert.pem")
    return api


def test_the_command_line_prints_the_same_over_tls_as_over_the_socket(perdure):
    api = serve_tls(perdure)
    ann = api.caller("admin", "ann")
    env = {"PERDURE_TOKEN": ann.token, "SSL_CERT_FILE": str(ann.certificate), "PERDURE_DATA": "elsewhere"}
    remote = ("--server", api.daemon.url)
    assert api.daemon.url.startswith("https://127.0.0.1:")

    status = perdure.trigger("quick", "--wait", *remote, env=env)

    assert (status["created_by"], status.task("greet")["output"]) == ("ann", "hello")
    assert status == ann("getRun", "r1")
    for command in (
        "status r1",
        "journal r1 greet",
        "logs r1 greet",
        "runs",
        "dags",
        "inbox",
        "pool",
        "token list",
    ):
        assert perdure.json(*command.split(), *remote, env=env) == perdure.json(*command.split()), command
    assert perdure.refusal("status", "r2", *remote, env=env) == perdure.refusal("status", "r2")
    assert not (perdure.folder / "elsewhere").exists()


def test_a_tls_port_needs_trust_https_and_a_token(perdure):
    api = serve_tls(perdure)
    viewer, url = api.caller("viewer"), api.daemon.url
    trust = {"SSL_CERT_FILE": str(viewer.certificate), "PERDURE_SERVER": url}

    assert "certificate" in perdure.refusal("runs", "--server", url, "--token", viewer.token)["message"]
    assert perdure.refusal("runs", env=trust)["type"] == "UnauthenticatedError"
    assert perdure.refusal("trigger", "quick", "--token", viewer.token, env=trust)["type"] == "ForbiddenError"
    plain = replace(viewer, address=url.replace("https:", "http:"))
    assert "https://" in plain.refusal(400, "listRuns")["message"]
    assert perdure.json("runs", "--token", viewer.token, env=trust) == []
