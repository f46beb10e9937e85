"""What the file says of a model, when a task's own process asks it or another."""

import pytest
from hosted import BARE, gateway_dag, script_task
from replies import says

# Each answer has 10 tokens of input and 3 of output.
CLIENT = (
    BARE
    + """
def direct(model, headers={}):
    return ask({"model": model, "messages": []}, headers=headers)
def begin(name):
    return step({"kind": "model", "name": name, "request": {"model": name}})["step"]
def finish(number):
    usage = {"input_tokens": 10, "output_tokens": 3}
    step({"outcome": "succeeded", "result": "hi", "usage": usage}, f"/{number}/finish")
def within(model):
    number = begin("wrapper")
    direct(model, {"Perdure-Step": str(number)})
    finish(number)
def reported(model):
    finish(begin(model))
"""
)
WAYS = ["direct", "within", "reported"]


def priced_dag(server, source, **keys):
    server.tool("provider").always(says("Hi."))
    dag = gateway_dag(server, script_task(server, CLIENT + source, **keys), price={"input": 1e3, "output": 0})
    dag["models"]["big"] = dag["models"]["main"] | {"name": "big", "price": {"input": 1e5, "output": 0}}
    return dag


@pytest.mark.parametrize("way", WAYS)
def test_each_model_costs_its_own_price(perdure, server, way):
    dag = priced_dag(server, f"for model in ('m', 'big', 'other'): {way}(model)")

    usage = perdure.run(dag).task("settle")["usage"]

    assert (usage["cost"], usage["input_tokens"]) == (1.01, 30)


@pytest.mark.parametrize("way", WAYS)
def test_a_cost_limit_allows_no_model_without_a_price(perdure, server, way):
    dag = priced_dag(server, f"for model in ('big', 'other', 'm'): {way}(model)", limits={"cost": 5})

    error = perdure.run(dag, code=1).error("settle")

    assert error["type"] == "ConfigurationError" and '"other", which has no price' in error["message"]
    assert [each.json["model"] for each in server.tool("provider").requests] == ["big"] * (way != "reported")


def test_a_tool_choice_that_the_file_forces_holds_for_the_first_turn(perdure, server):
    source = """
first = [{"role": "system", "content": "a"}, {"role": "user", "content": "b"}]
later = [*first, {"role": "assistant", "content": "c"}, {"role": "user", "content": "d"}]
ask({"messages": first}), ask({"messages": later}), ask({"messages": later, "tool_choice": "any"})
"""
    server.tool("provider").always(says("Hi."))

    perdure.run(gateway_dag(server, script_task(server, BARE + source), settings={"tool_choice": "required"}))

    assert [each["tool_choice"] for each in server.tool("provider").arguments] == ["required", "auto", "any"]
