"""A run that only waits for a far-off retry is in no daemon's memory, but still has an owner and its place."""

import signal

import pytest
from cluster import SHORT_LEASE, task_of
from dags import posted, posting
from replies import Reply
from waiting import eventually


@pytest.mark.parametrize("end", [signal.SIGTERM, signal.SIGKILL], ids=lambda end: end.name)
def test_it_changes_hands_keeps_its_place_and_takes_commands_from_anywhere(cluster, server, end):
    task = posting(server, "work", "{{ run.id }}", retries=1, retry_delay="1h")
    cluster.write(job={"max_active_runs": 1, "tasks": {"one": task}})
    server.tool("work").next(Reply(status=429))
    a = cluster.start("a", *SHORT_LEASE)
    a.api("startRun", dag="job", run_id="r1")
    eventually(lambda: task_of(a.api("getRun", "r1"), "one")["state"] == "up_for_retry", "the retry's delay")
    b = cluster.start("b")
    b.api("startRun", dag="job", run_id="r2")

    member = cluster.member_of(a)
    a.daemon.process.signal(end)
    cluster.wait_until_gone(member)
    eventually(lambda: b.api("getRun", "r1")["reason"] is None, "another daemon to own the run")
    c = cluster.start("c")

    for machine in (b, c):
        status = machine.api("getRun", "r1")
        assert (status["state"], status["active"]) == ("running", True)
        assert task_of(status, "one")["reason"].startswith("retries at")
    assert posted(server, "work") == ["r1"]
    assert c.api("cancelRun", "r1")["state"] == "cancelled"
    assert c.api.ended("r2")["state"] == "success"
    assert posted(server, "work") == ["r1", "r2"]
