"""A script that catches a step's failure and goes another way does not then go both ways."""

import pytest
from step_client import script
from waiting import eventually
from waits import kill_and_serve

# The card is declined at its first try only.
PAY = """
perdure step card -- sh -c 'test -e tried || { touch tried; exit 199; }; echo card >> paid' ||
  { test $? != 3 && perdure step bank -- sh -c 'echo bank >> paid'; }"""
# The stock comes in just after the first look.
SHIP = """
if perdure step stock --effect read -- sh -c 'test -e tried || { touch tried; exit 1; }'
then perdure step ship -- sh -c 'echo ship >> paid'
else perdure step refund -- sh -c 'echo refund >> paid'; fi"""
either_fallback = pytest.mark.parametrize(
    ("text", "paid"), [(PAY, "bank"), (SHIP, "refund")], ids=["effect", "read"]
)


@either_fallback
def test_after_a_wait_or_an_approval_the_failure_replays(perdure, text, paid):
    rest = "\nperdure step nap --sleep 10ms\nperdure step mail --approval -- true"

    asked = perdure.run(script(text + rest, retries=0), code=1).interrupt
    perdure("approve", asked["id"])

    assert (asked["tool"], perdure.lines("paid")) == ("mail", [paid])


@either_fallback
def test_in_a_retry_the_other_way_needs_approval(perdure, text, paid):
    asked = perdure.run(script(text + "\nexit 1", retries=1), code=1).interrupt

    assert f"{paid} then ran in step 3, perhaps in its place" in asked["reason"]
    assert perdure.lines("paid") == [paid]


def test_a_retry_makes_the_failed_items_of_a_loop_unasked(perdure):
    text = """
for n in 1 2 3; do
  perdure step pay -- sh -c "test $n != 2 || test -e tried || { touch tried; exit 199; }; echo $n >> paid" || failed=1
done
test -z "${failed:-}" """

    perdure.run(script(text, retries=1))

    assert perdure.lines("paid") == ["1", "3", "2"]


def test_each_round_of_a_poll_looks_once(perdure):
    text = """
until perdure step look --effect read -- sh -c 'echo look >> calls; test $(wc -l < calls) = 4'
do perdure step nap --sleep 10ms; echo nap >> rounds; done"""

    perdure.run(script(text, retries=0))

    assert (len(perdure.lines("calls")), len(perdure.lines("rounds"))) == (4, 1 + 2 + 3)


def test_a_failure_that_nothing_followed_before_a_crash_never_replays(perdure):
    text = PAY.replace("test $? != 3 &&", "test -e stalled || { touch stalled; sleep 60; };")
    daemon = perdure.serve({"job": script(text + "\nperdure step nap --sleep 10ms", retries=1)})
    perdure("trigger", "job", "--run-id", "r1")
    eventually((perdure.folder / "dags/stalled").exists, "the card to be declined")

    kill_and_serve(perdure, daemon)

    assert perdure.ended()["state"] == "success"
    assert perdure.lines("dags/paid") == ["card"]
