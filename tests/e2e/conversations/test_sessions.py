"""Tasks of several runs go on with one conversation, one at a time."""

import base64
import json
import shutil

import pytest
from chatting import PDF, chat_model, desk_dag, params, said
from postgres import on_both_stores
from replies import HANG_UP, Reply, provider_error, says
from stored import store_content
from waiting import eventually
from waits import kill_and_serve, short_lease


def desk(server, refund=None, **keys):
    return desk_dag(server, refund, **{"session": "{{ params.customer }}"} | keys)


def latest(server):
    return said(chat_model(server).requests[-1])


@on_both_stores
def test_a_conversation_goes_on_across_runs_and_each_key_has_its_own(perdure, server):
    dag = desk(server)
    perdure.run(dag, *params("refund 17"))
    perdure.run(dag, *params("other", "bob"), run="r2")
    assert latest(server) == ["other"]

    status = perdure.run(dag, *params("thanks"), run="r3")

    assert latest(server) == ["refund 17", 'issue_refund did {"order":"17"}', "Done.", "thanks"]
    assert status.task("settle")["usage"]["model_calls"] == 1
    assert "refund 17" not in perdure("export", "r3").out
    listed = {each["key"]: each["latest"]["run_id"] for each in perdure.json("sessions")}
    assert listed == {"ada": "r3", "bob": "r2"}
    turns = perdure.json("sessions", "desk", "ada")["turns"]
    assert [(turn["prompt"], turn["answer"]) for turn in turns] == [
        ("refund 17", "Done."),
        ("thanks", "Heard thanks"),
    ]
    assert "Effect: issue_refund" in perdure("sessions", "desk", "ada").out
    assert perdure.refusal("sessions", "desk", "eve")["type"] == "NotFoundError"


@on_both_stores
def test_turns_keep_their_order_through_a_wait_a_cancel_and_a_kill(perdure, server):
    dag = desk(server, {"approval": "always"}, on_interrupt="wait")
    daemon = perdure.serve({"desk": dag}, *short_lease(perdure))
    asking = perdure.trigger("desk", *params("refund 17"), "--wait", code=3).interrupt["id"]
    for run in ("z", "gone", "a"):
        perdure.trigger("desk", *params(run), run=run)
        perdure.wait_until("settle", "waiting", run)
    assert "waits for its turn in the session" in perdure.status("a").task("settle")["reason"]
    perdure("cancel", "gone")

    kill_and_serve(perdure, daemon)
    assert chat_model(server).count == 1
    perdure("approve", asking)

    assert perdure.ended("a")["state"] == "success"
    assert latest(server)[2:] == ["Done.", "z", "Heard z", "a"]


def test_daemons_share_a_session(cluster, perdure, server):
    cluster.write(desk=desk(server))
    machines = cluster.start_three()

    for number in range(9):
        machines[number % 3].api("startRun", dag="desk", run_id=f"r{number}", params={"text": f"m{number}"})

    for number in range(9):
        assert perdure.ended(f"r{number}")["state"] == "success"
    assert [len(said(request)) for request in chat_model(server).requests] == list(range(1, 18, 2))


def test_the_items_of_one_task_take_turns(perdure, server):
    perdure.run(desk(server, for_each=["a", "b", "c"], prompt="{{ item }}"))
    assert latest(server) == ["a", "Heard a", "b", "Heard b", "c"]


@on_both_stores
def test_a_failed_turn_leaves_its_effects_and_a_repeat_needs_approval(perdure, server):
    dag = desk(server)
    chat_model(server).next(lambda _: None, provider_error(400))
    perdure.run(dag, *params("refund 17"), code=1)

    status = perdure.run(dag, *params("refund 17"), run="r2", code=1)

    assert 'issue_refund {"order":"17"}: done' in latest(server)[1]
    assert "earlier in this session, in run r1" in json.dumps(status.interrupt)
    perdure.run(dag, *params("refund 18"), run="r3")
    assert server.tool("issue_refund").arguments == [{"order": "17"}, {"order": "18"}]
    perdure("approve", status.interrupt["id"])
    assert server.tool("issue_refund").count == 3


def test_a_call_in_doubt_gates_the_tool_in_later_turns(perdure, server):
    dag = desk(server)
    server.tool("issue_refund").next(HANG_UP)
    perdure.run(dag, *params("refund 17"), code=1)

    assert perdure.run(dag, *params("refund 17.0"), run="r2", code=1).interrupt["kind"] == "approval"
    assert "may have acted" in latest(server)[1] and server.tool("issue_refund").count == 1


def test_a_cleared_turn_keeps_its_effect_in_the_session(perdure, server):
    perdure.run(desk(server, prompt="refund 17"))
    perdure.clear(desk(server, prompt="never mind"), "settle")

    perdure.run(desk(server), run="r2")

    assert latest(server)[:2] == ["never mind", "Heard mind"]
    assert 'issue_refund {"order":"17"}: done' in latest(server)[2]


@on_both_stores
def test_a_retry_after_other_turns_pays_for_nothing_twice_and_moves_to_the_end(perdure, server):
    dag = desk(server)
    chat_model(server).next(lambda _: None, provider_error(400))
    perdure.run(dag, *params("refund 17"), code=1)
    perdure.run(dag, *params("between"), run="r2")

    perdure("retry", "r1")

    assert (chat_model(server).count, server.tool("issue_refund").count) == (4, 1)
    assert latest(server)[:3] == ["between", "Heard between", "refund 17"]
    assert [turn["run_id"] for turn in perdure.json("sessions", "desk", "ada")["turns"]] == ["r2", "r1"]


@pytest.mark.parametrize("key", ["", None])
def test_a_null_or_empty_key_fails_the_task(perdure, server, key):
    dag = desk(server, session="{{ tasks.who.output }}", depends_on="who")
    dag["tasks"]["who"] = {"shell": f"echo '{json.dumps(key)}'", "output": "json"}
    assert "session" in perdure.run(dag, code=1).error("settle")["message"]
    assert chat_model(server).count == 0


@on_both_stores
def test_a_purge_takes_a_run_out_and_a_session_can_be_erased(perdure, server):
    dag = desk(server)
    for run, text in enumerate(["first-words", "second-words"]):
        perdure.run(dag, *params(text, "ada@example.com"), run=f"r{run}")
    perdure.run(dag, *params("kept", "bob"), run="bob")
    perdure("purge", "r0")
    perdure.run(dag, *params("third-words", "ada@example.com"), run="r2")
    assert latest(server) == ["second-words", "Heard second-words", "third-words"]

    perdure("purge", "--dag", "desk", "--session", "ada@example.com")

    assert [each["key"] for each in perdure.json("sessions")] == ["bob"]
    if "PERDURE_STORE" not in perdure.env:
        stored = store_content(perdure.data)
        assert b"-words" not in stored and b"ada@example.com" not in stored and b"kept" in stored
    perdure.run(dag, *params("anew", "ada@example.com"), run="r3")
    assert latest(server) == ["anew"]


def test_retention_reaches_a_session(perdure, server):
    perdure.serve({"desk": desk(server) | {"retention": "1s"}})
    perdure.trigger("desk", "--wait")
    eventually(lambda: perdure("purge") and perdure.json("sessions") == [], "the session to go")


def test_a_restored_session_goes_on_with_its_files(perdure, server):
    perdure.write(PDF, "a.pdf")
    perdure.run(desk(server, attachments="a.pdf"))
    perdure("backup", "saved")
    shutil.rmtree(perdure.data)
    perdure("restore", "saved")

    perdure.run(desk(server), *params("again"), run="r2")

    assert latest(server)[1:] == ["Heard a.pdf]", "again"]
    assert b"data:application/pdf;base64,JVBERi0" in chat_model(server).requests[-1].body


def test_a_fork_and_a_replay_take_no_turn(perdure, server):
    dag = desk(server)
    for run in ("r1", "r2", "r3"):
        perdure.run(dag, *params(run), run=run)
    perdure("replay", "r2", "--file", "dag.json")
    assert chat_model(server).count == 3

    perdure("fork", "r2", "--param", "text=instead", "--run-id", "f")

    assert latest(server) == ["r1", "Heard r1", "instead"]
    assert len(perdure.json("sessions", "desk", "ada")["turns"]) == 3


def test_a_long_session_is_compacted_and_each_summary_is_paid_for_once(perdure, server):
    dag = desk(server)
    dag["agents"]["support"]["context"] = {"max_tokens": 4000}
    model = chat_model(server)
    perdure.run(dag, *params("refund 17"), run="refund")
    model.always(lambda request: says("word " * 300 if "tools" in request.json else "The gist."))

    for number in range(24):
        perdure.run(dag, *params(f"m{number}"), run=f"r{number}")

    summaries = [request for request in model.requests if "tools" not in request.json]
    assert 2 <= len(summaries) <= 8 and max(len(request.body) for request in model.requests) < 20_000
    assert "The gist." in latest(server)[0] and 'issue_refund {"order":"17"}: done' in latest(server)[0]
    assert latest(server)[-1] == "m23"


def test_a_compaction_of_turns_that_have_changed_costs_no_recorded_answer(perdure, server):
    dag = desk(server, {"approval": "always"})
    dag["agents"]["support"]["context"] = {"max_tokens": 1000}
    chat_model(server).next(says("word " * 700), says("The gist."))
    perdure.run(dag, run="long")
    asked = perdure.run(dag, *params("refund 17"), code=1).interrupt
    assert "compaction" in [step["kind"] for step in perdure.journal("settle")["steps"]]
    perdure("purge", "long")
    before = chat_model(server).count

    perdure("approve", asked["id"])

    assert chat_model(server).count == before + 1 and server.tool("issue_refund").count == 1
    assert "The gist." not in str(latest(server))


def test_earlier_prompts_and_their_files_make_room_for_the_next(perdure, server):
    def one_pdf_at_most(request):
        if request.body.count(b"application/pdf;base64") > 1:
            return Reply({"error": {"message": "A maximum of 100 PDF pages may be provided."}}, 400)
        return says("Read." if "tools" in request.json else "The gist.")

    dag = desk(server, attachments="in/{{ run.id }}.pdf")
    chat_model(server).always(one_pdf_at_most)
    for run in ("r1", "r2", "r3", "r4"):
        content = PDF + run.encode()
        perdure.write(content, f"in/{run}.pdf")
        perdure.run(dag, *params(run), run=run)
        assert base64.b64encode(content) in chat_model(server).requests[-1].body


@on_both_stores
def test_a_turn_that_a_clear_moves_to_another_key_leaves_its_effects_behind(perdure, server):
    perdure.run(desk(server, prompt="refund 17"))
    perdure.clear(desk(server, prompt="refund 99", session="bob"), "settle", code=1)
    perdure("approve", perdure.status().interrupt["id"])
    perdure.run(desk(server), *params("hi", "bob"), run="bob")
    assert "17" not in "".join(latest(server))

    asked = perdure.run(desk(server), *params("refund 17"), run="r2", code=1).interrupt

    assert "earlier in this session" in asked["reason"] and "99" not in "".join(latest(server))
    perdure("purge", "r1")
    assert [turn["run_id"] for turn in perdure.json("sessions", "desk", "ada")["turns"]] == ["r2"]


def test_a_turn_that_fails_again_after_a_clear_keeps_its_prompt(perdure, server):
    dag = desk(server)
    chat_model(server).next(lambda _: None, provider_error(400), provider_error(400))
    perdure.run(dag, *params("refund 17"), code=1)
    perdure.clear(dag, code=1)
    perdure.run(dag, run="r2")
    assert latest(server)[0] == "refund 17"
