"""Bytes become text by their declared charset, and are never changed unsaid."""

import json
import sys

import pytest
from dags import agent_dag
from mcp_peers import mcp_dag, shop, told
from replies import Reply, asks, says

LATIN = r"printf 'ok\nZ\374rich'"
NOTICE = "bytes that are not text"


def declared(body, charset):
    return Reply(body, headers={"Content-Type": f"text/plain; {charset}"})


@pytest.mark.parametrize(
    ("text", "encoding", "charset"),
    [
        ("Zürich €", "iso-8859-15", "Charset=ISO-8859-15"),
        ("東京" * 10_000, "shift_jis", 'format=flowed; charset="Shift_JIS"'),
        ("Zürich 😀", "utf-16", "charset=utf-16"),
        ("Ha Noi", "cp1258", "charset=windows-1258"),
        ("Zürich \ufffd", "utf-8", "charset=binary"),
        ('{"東京①": "C:\\\\a~\\n"}', "cp932", "charset=Shift_JIS"),
        ("“café” €", "cp1252", "charset=ISO-8859-1"),
        ("é\x81\x8d\x8f\x90\x9d", "latin1", "charset=latin1"),
        ("朱镕基 😀", "gb18030", "charset=gb2312"),
        ("똠방", "cp949", "charset=ks_c_5601-1987"),
        ("5 €", "cp1252", "charset=gbk"),
    ],
    ids=range(11),
)
def test_a_reply_is_read_in_its_declared_charset(perdure, server, text, encoding, charset):
    server.tool("city").always(declared(text.encode(encoding), charset))

    status = perdure.run({"tasks": {"get": {"http": server.tool("city").url}}})

    assert status.task("get")["output"] == text


@pytest.mark.parametrize("charset", ["", "charset=utf-8", "charset=utf-16le", "charset=ascii//IGNORE"])
def test_a_reply_that_is_not_text_is_no_output_and_is_not_sent_again(perdure, server, charset):
    server.tool("pay").always(declared(b"Z\xfcrich!", charset))
    task = {"http": {"url": server.tool("pay").url, "method": "POST"}, "effect": "once", "retries": 1}

    error = perdure.run({"tasks": {"pay": task}}, code=1).error("pay")

    assert error["type"] == "InvalidOutputError" and NOTICE in error["message"]
    perdure("retry", "r1", code=1)
    perdure.clear({"tasks": {"pay": task | {"output": "none"}}})
    assert server.tool("pay").count == 1


def test_a_command_that_prints_other_bytes_fails_unless_its_output_is_dropped(perdure):
    status = perdure.run({"tasks": {"a": {"shell": LATIN}, "b": {"shell": LATIN, "output": "none"}}}, code=1)

    assert status.states == {"a": "failed", "b": "success"}
    assert 'line 2: "Z\ufffdrich"' in status.error("a")["message"]


def test_a_model_is_told_and_the_call_stays_a_success(perdure, server):
    server.model().script(asks(("pay", {})), says("Paid."))
    dag = agent_dag(server, {"pay": {"shell": f"echo pay >> ran; {LATIN}"}})

    perdure.run(dag)
    perdure.clear(dag)

    [result] = server.model().requests[-1].results
    assert NOTICE in result and result.endswith("\nok\nZ\ufffdrich")
    assert perdure.lines("ran") == ["pay"]


def test_such_a_result_does_not_become_the_output_through_stop_when(perdure, server):
    server.model().script(asks(("pay", {})))
    dag = agent_dag(server, {"pay": {"shell": LATIN}})
    dag["agents"]["support"]["stop_when"] = "turns >= 1"

    assert NOTICE in perdure.run(dag, code=1).error("settle")["message"]


def test_a_step_that_prints_other_bytes_fails_and_does_not_run_again(perdure):
    perdure.write(f"echo $1 >> ran; {LATIN}", "pay.sh")
    script = "perdure step a -- sh pay.sh a > /dev/null\nperdure step b -- sh pay.sh b > seen"

    status = perdure.run({"tasks": {"work": {"shell": script, "retries": 1, "retry_delay": 0}}}, code=1)

    assert NOTICE in status.error("work")["message"] and status.task("work")["attempts"] == 2
    assert (perdure.lines("ran"), perdure.lines("seen")) == (["a", "b"], [])


def test_a_models_answer_with_other_bytes_is_counted_but_not_used(perdure, server):
    server.model().script(Reply(says("Z_rich").encoded().replace(b"Z_", b"Z\xfc")))

    task = perdure.run(agent_dag(server, {}), code=1).task("settle")

    assert NOTICE in task["error"]["message"] and task["usage"]["output_tokens"] == 3


def test_an_mcp_result_with_other_bytes_says_so(perdure, server):
    relay = f"{sys.executable} -S {shop()['command'][2]} | LC_ALL=C sed -u 's/Z_/Z\\xfc/'"
    call = ("buy", {"reply": {"content": [{"type": "text", "text": "Z_rich"}]}})

    perdure.run(mcp_dag(server, {"command": ["sh", "-c", relay]}, call))

    [result] = told(server)
    assert NOTICE in result and result.endswith("\nZ\ufffdrich")


@pytest.mark.parametrize(
    ("texts", "structured", "added"),
    [
        (["Found 1."], {"projects": ["apollo"]}, ['{"projects":["apollo"]}']),
        (["Found 1.", json.dumps({"b": 1, "a": 2}, indent=2)], {"a": 2, "b": 1}, []),
        (["apollo"], {"result": "apollo"}, []),
        (["apollo", '{"a": 1}'], {"result": ["apollo", {"a": 1}]}, []),
        ([], {"result": []}, ['{"result":[]}']),
    ],
)
def test_structured_content_reaches_the_model_once(perdure, server, texts, structured, added):
    reply = {"content": [{"type": "text", "text": text} for text in texts], "structuredContent": structured}

    perdure.run(mcp_dag(server, shop(), ("buy", {"reply": reply})))

    assert told(server) == ["\n".join(texts + added)]
