"""The inbox comes in pages, and runs that wait in it take no place in the queue."""

import re

from dags import refund_dag
from postgres import on_both_stores

pytestmark = on_both_stores


def listed(result):
    cursor = re.search(r"There are more: add --cursor (\S+)", result.err)
    return [interrupt["run_id"] for interrupt in result.json], cursor and cursor[1]


def test_the_inbox_pages_like_runs(perdure, server):
    perdure.serve(
        {"refunds": refund_dag(server, {"approval": "always"}, on_interrupt="wait")}, "--queue-size", "1"
    )
    for run in ("r1", "r2", "r3"):
        perdure.trigger("refunds", "--wait", run=run, code=3)

    first, cursor = listed(perdure("inbox", "--json", "--limit", "2"))
    assert first == ["r3", "r2"]
    perdure("approve", "r2-i1")
    assert listed(perdure("inbox", "--json", "--limit", "2", "--cursor", cursor)) == (["r1"], None)
    assert listed(perdure("inbox", "--json")) == (["r3", "r1"], None)
    assert "cursor" in perdure.refusal("inbox", "--cursor", "nonsense", code=2)["message"]
    assert "limit" in perdure.refusal("inbox", "--limit", "0", code=2)["message"]
