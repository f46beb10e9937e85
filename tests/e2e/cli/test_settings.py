"""Variables that are no secret: `env.NAME`, and plain values in the env file."""

import pytest
from cluster import task_of
from dags import agent_dag, posted, posting
from postgres import sql
from replies import asks, says

SECRET = "pay-Zq81xVw4Kd07"


def sending(server, what, **keys):
    return {"tasks": {"send": posting(server, "send", what, **keys)}}


def test_templates_and_conditions_read_settings(perdure, server):
    what = ["in {{ env.REGION }}", "{{ default(env.TIER, 'free') }}"]

    perdure.run(sending(server, what, when="env.REGION == 'eu-west-1'"), env={"REGION": "eu-west-1"})

    assert posted(server, "send") == [["in eu-west-1", "free"]]


def test_a_run_keeps_its_settings_until_it_is_cleared(perdure, server):
    server.model().script(asks(("deploy", {})), says("Done."))
    http = {"url": server.tool("deploy").url, "body": {"what": "{{ env.STAGE }}"}}
    dag = agent_dag(server, {"deploy": {"http": http, "approval": "always"}}, on_interrupt="wait")
    dag["tasks"]["tell"] = posting(server, "tell", "{{ env.STAGE }}", depends_on="settle", effect="read")
    perdure.run(dag, env={"STAGE": "staging"}, code=3)

    perdure("approve", "r1-i1", env={"STAGE": "production"})
    perdure("clear", "r1", "tell", env={"STAGE": "production"})

    assert (posted(server, "deploy"), posted(server, "tell")) == (["staging"], ["staging", "production"])


@pytest.mark.parametrize(
    ("what", "env", "why"),
    [
        ("{{ env.REGION }}", {}, "REGION is not set"),
        ("{{ env.PAY_TOKEN }}", {"PAY_TOKEN": SECRET}, "secrets.PAY_TOKEN"),
        ("{{ env.PAY }} {{ secrets.PAY }}", {"PAY": SECRET}, "as a secret"),
        ("{{ env.PAY }}", {"PAY": SECRET, "PERDURE_MASK": "PAY"}, "PERDURE_MASK lists it"),
        ("{{ env.COPY }} {{ secrets.PAY }}", {"PAY": SECRET, "COPY": f"a {SECRET}"}, "the value of PAY"),
        ("{{ env.DATABASE }}", {"DATABASE": f"postgresql://ana:{SECRET}@db/shop"}, "a password"),
        ("{{ env.SHOP_KEY }}", {"SHOP_KEY": SECRET}, "a credential"),
        ("{{ env.CONN }}", {"CONN": f"Server=db;User Id=sa;Password={SECRET}"}, "a credential"),
        ("{{ env.CONN }}", {"CONN": f"Server=db;PWD={SECRET};"}, "a credential"),
        ("{{ env.HEADER }}", {"HEADER": f"Bearer {SECRET}"}, "a credential"),
        ("{{ env.HEADER }}", {"HEADER": "Basic YW5hOnB3"}, "a credential"),
        ("{{ env.WEBHOOK_URL }}", {"WEBHOOK_URL": f"https://chat.example/{SECRET}"}, "a credential"),
        ("{{ env.ERRORS }}", {"ERRORS": f"https://{SECRET}@errors.example/1"}, "a credential"),
        ("{{ env }}", {}, "env.REGION"),
    ],
)
def test_a_setting_that_is_unset_or_secret_starts_no_run(perdure, server, what, env, why):
    refusal = perdure.refusal("run", perdure.write(sending(server, what)), env=env, code=2)

    assert why in refusal["message"] and SECRET not in refusal["message"]
    assert posted(server, "send") == []


@pytest.mark.parametrize("value", ["Basic plan", "https://shop.example/@ana?to=a@b.example"])
def test_a_setting_may_resemble_a_credential(perdure, server, value):
    perdure.run(sending(server, "{{ env.SHOP }}"), env={"SHOP": value})

    assert posted(server, "send") == [value]


def test_with_no_daemon_a_setting_of_its_env_file_does_not_fall_to_its_default(perdure, server):
    stage = "{{ default(env.STAGE, 'dev') }}"
    dag = {"schedule": "0 0 1 1 *", "tasks": {"a": {"value": stage}}}
    daemon = perdure.serve({"job": dag}, "--env-file", perdure.write("STAGE=production\n", "env"))
    perdure.trigger("job", "--wait")
    daemon.stop()

    assert perdure.json("clear", "r1").task("a")["output"] == "production"
    assert perdure.trigger("job")["state"] == "success"
    for words in (["trigger", "job"], ["backfill", "job", "--from", "2020-01-01", "--to", "2020-01-01"]):
        assert "env.STAGE" in perdure.refusal(*words, code=2)["message"]
    assert perdure.trigger("job", run="r2", env={"STAGE": "test"}).task("a")["output"] == "test"
    perdure.write(dag | {"tasks": {"a": {"value": "{{ default(env.TIER, 'free') }}"}}}, "dags/job.json")
    assert "env.TIER" in perdure.refusal("clear", "r1", code=2)["message"]

    perdure.serve({}).stop()
    assert perdure.trigger("job", run="r3").task("a")["output"] == "free"


def test_a_script_takes_no_template_of_a_setting(perdure):
    dag = {"tasks": {"a": {"shell": "echo {{ env.REGION }}"}}}

    assert "takes no templates" in perdure.refusal("run", perdure.write(dag), code=2)["message"]


def test_a_daemon_refuses_a_setting_that_is_another_dags_secret(perdure, server):
    dags = {"pay": sending(server, "{{ secrets.PAY }}"), "nosy": sending(server, "{{ env.PAY }}")}
    perdure.serve(dags, "--env-file", perdure.write(f"PAY={SECRET}\n", "env"))

    assert "another DAG" in perdure.refusal("trigger", "nosy", code=2)["message"]


def test_a_plain_setting_in_the_env_file_does_not_pass_an_approval(perdure, server):
    server.model().script(asks(("deploy", {"to": "production"})), says("Done."))
    dag = agent_dag(server, {"deploy": {"approval": "args.to == 'production'"}}, on_interrupt="wait")
    perdure.serve({"refunds": dag}, "--env-file", perdure.write("APP_ENV=production\n", "env"))

    status = perdure.trigger("refunds", "--wait", code=3)

    assert (status.interrupt["arguments"], server.tool("deploy").count) == ({"to": "production"}, 0)


def test_any_other_value_in_the_env_file_is_masked_unless_the_dag_reads_it_as_a_setting(perdure):
    show = {"shell": "echo $SHOP"}
    dags = {"reads": {"tasks": {"a": show | {"when": "env.SHOP != ''"}}}, "other": {"tasks": {"a": show}}}
    perdure.serve(dags, "--env-file", perdure.write("SHOP=https://shop.example/a1\n", "env"))

    outputs = [perdure.trigger(dag, "--wait", run=dag).task("a")["output"] for dag in dags]

    assert outputs == ["https://shop.example/a1", "***[masked:SHOP]"]


def test_a_command_that_goes_straight_to_postgresql_has_the_daemons_secrets_and_settings(cluster, perdure):
    perdure.write(f"PAY={SECRET}\nREGION=eu-west-1\n", "env")
    cluster.write(job={"params": {"note": None}, "tasks": {"where": {"value": "{{ env.REGION }}"}}})
    daemon = cluster.start("a", "--env-file", "env")
    mine = {"REGION": "my-laptop"}

    status = perdure.trigger("job", "--wait", "--param", f"note=by {SECRET}", env=mine)
    cleared = perdure.json("clear", "r1", env=mine)
    assert task_of(daemon.api.ended("r1"), "where")["output"] == "eu-west-1"
    perdure("mark", "r1", "where", "success", "--output", SECRET, "--note", SECRET)

    assert (status["params"], cleared["params"]) == ({"note": "by ***[masked:PAY]"},) * 2
    assert status.task("where")["output"] == "eu-west-1"
    found = f"SELECT count(*) FROM perdure.records WHERE position('{SECRET}'::bytea in content) > 0"
    assert int(sql(cluster.url, found)) == 0
    assert task_of(daemon.api.ended("r1"), "where")["output"] == "***[masked:PAY]"
