"""Masking never changes what a condition sees or a receiver gets: the true value goes, or the task fails."""

import signal

import pytest
from dags import agent_dag, posted, posting
from hosted import BARE, gateway_dag, script_task
from replies import Reply, asks, says
from stored import store_content
from waiting import eventually

USER = {"DB_USER": "reports"}
TOKEN, NEW_TOKEN = "pay-Zq81xVw4Kd07", "pay-Hh52mTr9Bc3L"
FOUND = "{{ tasks.find.output.path }}"
FIND = {
    "shell": """echo '{"path": "/srv/reports/1.csv", "rows": 3, "title": "***new***"}'""",
    "env": {"U": "{{ secrets.DB_USER }}"},
    "output": "json",
}


def assert_failed_for(status, task, variable):
    assert status.error(task)["type"] == "MaskedSecretError"
    assert variable in status.error(task)["message"]


def below_find(dag, task="settle"):
    dag["tasks"][task]["depends_on"] = "find"
    dag["tasks"]["find"] = FIND
    return dag


@pytest.mark.parametrize(
    "task",
    [
        lambda url: {"http": {"url": url, "body": {"path": FOUND}}},
        lambda url: {"http": {"url": url, "body": "{{ tasks.find.output }}"}},
        lambda url: {"http": url + "?path=" + FOUND},
        lambda url: {"http": {"url": url, "headers": {"X-Path": FOUND}}},
        lambda url: {"command": ["sh", "-c", "echo > ran", FOUND]},
        lambda url: {"shell": "echo > ran", "env": {"P": FOUND}},
        lambda url: {"shell": "echo > ran", "stdin": FOUND},
        lambda url: {"http": url, "when": "'reports' not in tasks.find.output.path"},
        lambda url: {"http": url, "for_each": [FOUND]},
        lambda url: {"http": url, "for_each": [1], "for_each_key": "{{ item }}" + FOUND},
        lambda url: {"value": "{{ length(tasks.find.output.path) }}"},
    ],
    ids=["body", "map", "url", "header", "command", "env", "stdin", "when", "for_each", "key", "length"],
)
def test_a_masked_output_fails_the_task_that_needs_it_also_after_a_restart(perdure, server, task):
    dag = below_find({"tasks": {"settle": task(server.tool("load").url)}})

    assert_failed_for(perdure.run(dag, env=USER, code=1), "settle", "DB_USER")
    assert_failed_for(perdure.json("retry", "r1", code=1), "settle", "DB_USER")

    assert server.tool("load").count == 0 and not (perdure.folder / "ran").exists()


def test_the_rest_of_an_output_and_real_stars_go_as_they_are(perdure, server):
    what = ["{{ tasks.find.output.rows }}", "{{ upper(tasks.find.output.title) }}"]
    task = posting(server, "load", what, when="tasks.find.output.path != ''")

    perdure.run(below_find({"tasks": {"settle": task}}), env=USER)

    assert posted(server, "load") == [[3, "***NEW***"]]


def test_masked_text_stays_known_through_a_value_and_a_model(perdure, server):
    server.model().script(lambda request: says(request.json["messages"][-1]["content"]))
    dag = agent_dag(server, {}, prompt="{{ tasks.copy.output }}", depends_on="copy")
    dag["tasks"] |= {
        "find": FIND,
        "copy": {"value": "in " + FOUND, "depends_on": "find"},
        "load": posting(server, "load", "{{ tasks.settle.output }}", depends_on="settle"),
    }

    status = perdure.run(dag, env=USER, code=1)

    assert status.task("settle")["output"] == "in /srv/***[masked:DB_USER]/1.csv"
    assert_failed_for(status, "load", "DB_USER")
    assert posted(server, "load") == []


def test_a_param_that_holds_a_secret_reaches_no_receiver_masked(perdure, server):
    task = posting(server, "load", "{{ params.path }}")
    dag = below_find({"params": {"path": None}, "tasks": {"settle": task}})

    status = perdure.run(dag, "--param", "path=/srv/reports", env=USER, code=1)

    assert_failed_for(status, "settle", "DB_USER")
    assert posted(server, "load") == []


def with_secret_user(dag):
    dag["tasks"]["name"] = {"command": ["true", "{{ secrets.DB_USER }}"]}
    return dag


@pytest.mark.parametrize(
    "call",
    [
        lambda request: asks(("load", {"path": request.results[0]}))(request),
        asks(("mail", {}), ("load", {"path": "/srv/reports/1.csv"})),
    ],
    ids=["what it was shown", "the value itself"],
)
def test_a_model_cannot_send_masked_text_to_a_tool(perdure, server, call):
    server.tool("find").always(Reply("/srv/reports/1.csv"))
    server.model().script(asks(("find", {})), call, says("Done."))
    tools = {"find": {"effect": "read"}, "mail": {}, "load": {"approval": "'reports' in args.path"}}

    status = perdure.run(with_secret_user(agent_dag(server, tools, retries=1)), env=USER, code=1)

    assert_failed_for(status, "settle", "DB_USER")
    assert (server.model().turns, server.tool("load").count, server.tool("mail").count) == ([1, 2, 2], 0, 0)


def test_a_model_can_send_real_stars_after_it_has_seen_a_secret_masked(perdure, server):
    server.tool("find").always(Reply("/srv/reports/1.csv"))
    server.model().script(asks(("find", {})), asks(("post", {"text": "***Done***"})), says("Done."))

    perdure.run(with_secret_user(agent_dag(server, {"find": {"effect": "read"}, "post": {}})), env=USER)

    assert server.tool("post").arguments == [{"text": "***Done***"}]


@pytest.mark.parametrize("where", ["key", "url"])
def test_a_tool_that_reads_a_masked_output_fails_its_task(perdure, server, where):
    server.model().script(asks(("load", {})), says("Done."))
    tool = {"key": FOUND} if where == "key" else {"http": server.tool("load").url + "?p=" + FOUND}

    status = perdure.run(below_find(agent_dag(server, {"load": tool})), env=USER, code=1)

    assert_failed_for(status, "settle", "DB_USER")
    assert server.tool("load").count == 0


def test_an_approval_condition_that_reads_masked_text_asks(perdure, server):
    server.model().script(asks(("load", {})), says("Done."))
    dag = agent_dag(
        server, {"load": {"approval": "'reports' in tasks.find.output.path"}}, on_interrupt="wait"
    )

    status = perdure.run(below_find(dag), env=USER, code=3)

    assert "DB_USER" in status.interrupt["reason"] and server.tool("load").count == 0


def test_a_guardrail_is_not_passed_by_masking(perdure, server):
    server.model().script(says("It is in reports."))
    dag = with_secret_user(agent_dag(server, {}))
    dag["agents"]["support"]["guardrails"] = [{"name": "private", "stage": "output", "match": "reports"}]

    assert_failed_for(perdure.run(dag, env=USER, code=1), "settle", "DB_USER")


@pytest.mark.parametrize("path", ["/srv/reports", "/srv/***[masked:DB_USER]"])
def test_edited_arguments_cannot_hold_a_secret_or_its_marker(perdure, server, path):
    server.model().script(asks(("load", {"path": "/tmp"})), says("Done."))
    perdure.env |= USER
    dag = with_secret_user(agent_dag(server, {"load": {"approval": "always"}}, on_interrupt="wait"))
    perdure.run(dag, code=3)

    refusal = perdure.refusal("approve", "r1-i1", "--args", f'{{"path": "{path}"}}', code=2)

    assert "DB_USER" in refusal["message"] and server.tool("load").count == 0


def logging_in(then):
    text = f"""set -e
seen=$(perdure step login -- sh -c 'echo login >> calls; echo "session of $T"')
echo "$seen" >> seen
{then}"""
    return {"tasks": {"work": {"shell": text, "env": {"T": "{{ secrets.PAY_TOKEN }}"}}}}


def test_a_process_gets_a_steps_true_result_also_after_a_restart(perdure):
    perdure.env["PAY_TOKEN"] = TOKEN
    perdure.run(logging_in('test "$PERDURE_ATTEMPT" != 1'), code=1)

    perdure("retry", "r1")

    assert (perdure.lines("seen"), perdure.lines("calls")) == ([f"session of {TOKEN}"] * 2, ["login"])
    assert TOKEN.encode() not in store_content(perdure.data)


@pytest.mark.parametrize(("first", "later"), [(TOKEN, NEW_TOKEN), ("hunter2", "hunter2")])
def test_a_result_that_cannot_be_restored_fails_the_task(perdure, first, later):
    perdure.run(logging_in("false"), env={"PAY_TOKEN": first}, code=1)

    status = perdure.json("retry", "r1", env={"PAY_TOKEN": later}, code=1)

    assert_failed_for(status, "work", "PAY_TOKEN")
    assert (perdure.lines("seen"), perdure.lines("calls")) == ([f"session of {first}"], ["login"])


def test_a_marker_in_a_strangers_text_fetches_no_secret(perdure):
    text = "set -e; perdure step fetch -- echo '***[masked:PAY_TOKEN]' >> seen; false"
    dag = {"tasks": {"work": {"shell": text, "env": {"T": "{{ secrets.PAY_TOKEN }}"}}}}
    perdure.env["PAY_TOKEN"] = TOKEN
    perdure.run(dag, code=1)

    assert_failed_for(perdure.json("retry", "r1", code=1), "work", "PAY_TOKEN")

    assert perdure.lines("seen") == ["***[masked:PAY_TOKEN]"]


def test_a_steps_key_cannot_hold_a_secret_even_if_the_script_goes_on(perdure):
    task = {
        "shell": 'perdure step pay --key "$T" -- touch paid || true',
        "env": {"T": "{{ secrets.PAY_TOKEN }}"},
    }

    status = perdure.run({"tasks": {"work": task}}, env={"PAY_TOKEN": TOKEN}, code=1)

    assert_failed_for(status, "work", "PAY_TOKEN")
    assert not (perdure.folder / "paid").exists()


@pytest.mark.parametrize("is_sent", [True, False])
def test_the_gateway_gives_back_a_value_only_if_the_model_was_sent_it(perdure, server, is_sent):
    server.tool("provider").always(says("Look in /srv/reports."))
    prompt = "os.environ['U']" if is_sent else "'Where?'"
    source = (
        BARE + f"print(say({prompt})['choices'][0]['message']['content'], file=open('seen', 'a')); exit(1)"
    )
    dag = gateway_dag(server, script_task(server, source, retries=1, retry_delay="0s"))
    dag["tasks"]["settle"].setdefault("env", {})["U"] = "{{ secrets.DB_USER }}"

    status = perdure.run(dag, env=USER, code=1)

    assert (perdure.lines("seen"), server.tool("provider").count) == (
        ["Look in /srv/reports."] * 2 * is_sent,
        1,
    )
    assert b"reports" not in store_content(perdure.data)
    if not is_sent:
        assert_failed_for(status, "settle", "DB_USER")


def test_a_notification_shows_masked_text(perdure, server):
    body = {"text": "Failed: {{ event.error.message }}"}
    leak = {"shell": 'echo "no $U" >&2; false', "env": {"U": "{{ secrets.DB_USER }}"}}
    notify = [{"on": "task_failed", "http": {"url": server.tool("chat").url, "body": body}}]

    perdure.run({"tasks": {"work": leak}, "notify": notify}, env=USER, code=1)

    assert server.tool("chat").arguments[0]["text"].endswith("no ***[masked:DB_USER]")


@pytest.mark.parametrize("end", ["true", 'echo "no $U" >&2; false'])
def test_a_notification_sends_no_marker_from_an_output(perdure, server, end):
    env, chat = {"U": "{{ secrets.DB_USER }}"}, server.tool("chat")
    tasks = {"who": {"shell": "echo $U", "env": env}, "end": {"shell": end, "env": env, "depends_on": "who"}}
    posts = [{"url": chat.url, "body": "{{ tasks.who.output }}"}, chat.url + "?by={{ tasks.who.output }}"]
    notify = [{"on": ["run_success", "task_failed"], "http": post} for post in posts]

    status = perdure.run({"tasks": tasks, "notify": notify}, env=USER, code=None)

    assert [(each["state"], each["template_error"]["type"]) for each in status["notifications"]] == [
        ("delivered", "MaskedSecretError"),
        ("abandoned", "MaskedSecretError"),
    ]
    assert [event["id"] for event in chat.arguments] == [status["notifications"][0]["id"]]
    assert "DB_USER" in perdure("status", "r1", code=None).out


def test_a_value_stays_masked_after_it_is_rotated(perdure):
    text = 'touch started; until [ -e go ]; do sleep 0.05; done; perdure step pay -- echo "Bearer $T" > seen'
    dag = {"tasks": {"work": {"shell": text, "env": {"T": "{{ secrets.PAY_TOKEN }}"}}}}
    daemon = perdure.serve({"pay": dag}, "--env-file", perdure.write(f"PAY_TOKEN={TOKEN}\n", "env"))
    perdure.trigger("pay")
    started = eventually(lambda: next(perdure.folder.rglob("started"), None), "the script")

    perdure.write(f"PAY_TOKEN={NEW_TOKEN}\n", "env")
    daemon.process.signal(signal.SIGHUP)
    daemon.wait_for("env_reloaded")
    started.with_name("go").touch()

    assert perdure.ended()["state"] == "success"
    assert started.with_name("seen").read_text() == f"Bearer {TOKEN}\n"
    daemon.stop()
    assert TOKEN.encode() not in store_content(perdure.data)
