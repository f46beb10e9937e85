"""`perdure tell` gives an agent a message at its next turn."""

from api import Api
from chatting import chat_model, desk_dag, params, said
from cluster import NO_RUNS
from dags import refund_dag
from postgres import on_both_stores
from replies import provider_error
from waits import kill_and_serve, short_lease


def heard(request, text):
    return sum(text in each for each in said(request))


@on_both_stores
def test_a_message_comes_at_the_next_turn_and_a_kill_replays_it_there(perdure, server):
    model = server.model()
    daemon = perdure.serve({"refunds": refund_dag(server)}, *short_lease(perdure))
    lookup, last = server.tool("lookup_order").hold_next(), model.hold_turn(3)
    perdure.trigger("refunds")
    lookup.wait()

    perdure("tell", "r1", "settle", "Only half.")
    lookup.release()
    last.wait()
    kill_and_serve(perdure, daemon)

    assert perdure.ended()["state"] == "success"
    assert model.turns == [1, 2, 3, 3] and server.tool("issue_refund").count == 1
    assert [heard(request, "Only half.") for request in model.requests] == [0, 1, 1, 1]
    assert model.requests[2].json == model.requests[3].json
    assert "given in step 3: Only half." in perdure("journal", "r1", "settle").out


def test_a_message_during_the_last_answer_gets_another_turn_and_names_its_sender(perdure, server):
    api = Api(perdure, {"desk": desk_dag(server)})
    hold = chat_model(server).hold_next()
    api.local("startRun", dag="desk", run_id="r1")
    hold.wait()

    api.caller("admin", "grace")("tellTask", "r1", "settle", text="one more")
    hold.release()

    assert api.local.ended("r1").task("settle")["output"] == "Heard more"
    [message] = api.local("getJournal", "r1", "settle")["messages"]
    assert "grace" in message["sender"] and "grace" in said(chat_model(server).requests[-1])[-1]


def test_a_message_to_a_failed_task_costs_no_recorded_answer_and_hides_secrets(perdure, server):
    dag = refund_dag(server)
    dag["models"]["main"]["api_key_env"] = "KEY"
    perdure.env["KEY"] = "sk-not-for-the-model"
    server.model().at_turn(3, provider_error(400))
    perdure.run(dag, code=1)

    assert "only when it goes on" in perdure("tell", "r1", "settle", "Use sk-not-for-the-model.").err
    perdure("retry", "r1")

    assert server.model().turns == [1, 2, 3, 3]
    assert heard(server.model().requests[-1], "Use ") == 1
    assert "sk-not" not in server.model().requests[-1].body.decode() + perdure("export", "r1").out
    perdure("replay", "r1", "--file", "dag.json")


def test_a_message_reaches_the_daemon_that_has_the_run(cluster, perdure, server):
    cluster.write(desk=desk_dag(server))
    cluster.start("owner")
    other = cluster.start("other", *NO_RUNS)
    hold = chat_model(server).hold_next()
    perdure.trigger("desk")
    hold.wait()

    other.api("tellTask", "r1", "settle", text="from afar")
    hold.release()

    assert perdure.ended().task("settle")["output"] == "Heard afar"


def test_a_message_that_nobody_would_hear_is_refused(perdure, server):
    dag = desk_dag(server)
    dag["tasks"]["plain"] = {"shell": "true"}
    perdure.run(dag, *params())
    assert "no next turn" in perdure.refusal("tell", "r1", "settle", "Hi")["message"]
    assert "no `agent`" in perdure.refusal("tell", "r1", "plain", "Hi")["message"]
    assert "1 to 65536 bytes" in perdure.refusal("tell", "r1", "settle", " ", code=2)["message"]
