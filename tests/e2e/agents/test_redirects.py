"""No redirect is followed, and each says what to do."""

import pytest
from mcp_peers import mcp_dag
from replies import Reply


@pytest.mark.parametrize("status", [301, 303, 307])
def test_a_notification_is_abandoned_at_a_redirect(perdure, server, status):
    chat = server.tool("chat")
    chat.always(Reply("", status, {"Location": "/chat/"}))
    dag = {"tasks": {"a": {"value": 1}}, "notify": [{"on": "run_success", "http": chat.url}]}

    result = perdure.start_run(dag).finish(0)

    [note] = perdure.status()["notifications"]
    assert (note["state"], note["next_try_at"], chat.count) == ("abandoned", None, 1)
    assert "/chat/" in note["error"]["message"] and "use the final URL" in result.err


def test_an_mcp_url_says_where_it_leads(perdure, server):
    server.tool("mcp").always(Reply("", 307, {"Location": "/mcp/"}))

    status = perdure.run(mcp_dag(server, {"url": server.tool("mcp").url}), code=1)

    assert "redirects to /mcp/" in status.error("work")["message"]


def test_where_a_secret_url_leads_is_not_shown(perdure, server):
    hook = server.tool("hook")
    hook.always(Reply("", 301, {"Location": "/hook/?token=t0ps3cret"}))
    dag = {"tasks": {"a": {"http": "{{ secrets.HOOK }}"}}}

    error = perdure.run(dag, env={"HOOK": hook.url + "?token=t0ps3cret"}, code=1).error("a")

    assert "use the final URL" in error["message"] and "t0ps3cret" not in error["message"]
