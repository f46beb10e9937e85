"""Inputs of any size for each limit. Each function hands one to the engine and returns what is said of it."""

import itertools
import json
import os
import zlib
from collections.abc import Iterator
from typing import Any

from dags import agent_dag
from driver import Dag, Perdure
from loopback import Server
from mcp_peers import mcp_dag, shop
from replies import Reply, asks, says

MIB = 1024 * 1024
ENDLESS = 2**60
TASK = "tasks: {a: {value: 1}}\n"
MODEL = "models: {m: {api: scripted, answers: [x]}}\n"
EVENT_STREAM = {"Content-Type": "text/event-stream"}


def lines(pattern: str, count: int) -> str:
    """In the pattern, {0} is the line's number, from 0, and {1} the next one."""
    return "".join(pattern.format(number, number + 1) + "\n" for number in range(count))


def repeated(piece: bytes, size: int) -> Iterator[bytes]:
    block = piece * (65536 // len(piece) + 1)
    for start in range(0, size, len(block)):
        yield block[: size - start]


def ones(count: int) -> str:
    """As many values as fit in the fewest bytes."""
    return "[" + "1," * (count - 1) + "1]"


def printing(size: int) -> str:
    return f"head -c {size} /dev/zero | tr '\\0' x"


class Excess:
    def __init__(self, perdure: Perdure, server: Server) -> None:
        self.perdure, self.server = perdure, server

    def _refused_file(self, text: str, name: str = "dag.yaml") -> str:
        return self.perdure("validate", self.perdure.write(text, name), code=2).err

    def _failed_task(self, dag: Dag, kind: str) -> str:
        is_final = kind == "PayloadTooLargeError"
        status = self.perdure.run(dag | {"defaults": {"retries": 3 if is_final else 0}}, code=1)
        [task] = [task for task in status["tasks"] if task["state"] == "failed"]
        assert task["error"]["type"] == kind and task["attempts"] <= 1, task
        return task["error"]["message"]

    def _told_to_the_model(self, arguments: Any, **tool: Any) -> str:
        self.server.model().script(asks(("act", arguments)), says("Done."))
        self.perdure.run(agent_dag(self.server, {"act": tool}))
        assert self.server.tool("act").count == 0
        return self.server.model().requests[-1].results[0]

    def _reader_of(self, text: str, task: dict[str, Any], output: str = "text") -> Dag:
        """The task finds the text as `tasks.a.output`."""
        dag = agent_dag(self.server, {})
        source = {"command": ["cat", self.perdure.write(text, "input")], "output": output}
        return dag | {"tasks": {"a": source} | ({"b": {"depends_on": "a", **task}} if task else {})}

    def _sparse(self, size: int, name: str) -> str:
        if size == ENDLESS:
            return "/dev/zero"
        os.truncate(self.perdure.folder / self.perdure.write("", name), size)
        return name

    # Files

    def dag_file(self, size: int) -> str:
        return self.perdure("run", self._sparse(size, "dag.yaml"), code=2).err

    def params_file(self, size: int) -> str:
        dag = self.perdure.write(TASK, "dag.yaml")
        return self.perdure("run", dag, "--params-file", self._sparse(size, "params.json"), code=2).err

    def included_bytes(self, files: int) -> str:
        self.perdure.write("x-a: 1 #".ljust(8 * MIB, "x"), "0.yaml")
        for number in range(1, files):
            os.link(self.perdure.folder / "0.yaml", self.perdure.folder / f"{number}.yaml")
        return self._refused_file(TASK + "include:\n" + lines("- {0}.yaml", files))

    def included_files(self, count: int) -> str:
        for number in range(count):
            self.perdure.write("x-a: 1", f"{number}.yaml")
        return self._refused_file(TASK + "include:\n" + lines("- {0}.yaml", count))

    def included_depth(self, levels: int) -> str:
        for number in range(1, levels + 1):
            self.perdure.write(
                f"include: {number + 1}.yaml" if number < levels else "x-a: 1", f"{number}.yaml"
            )
        return self._refused_file(TASK + "include: 1.yaml")

    def values_in_yaml(self, count: int) -> str:
        return self._refused_file("a: [" + "1," * (count - 4) + "1]")

    def values_in_json(self, count: int) -> str:
        return self._refused_file('{"a": [' + "1," * (count - 4) + "1]}", "dag.json")

    def aliased_values(self, levels: int) -> str:
        """Each level doubles them."""
        return self._refused_file("x-0: &a0 []\n" + lines("x-{1}: &a{1} [*a{0}, *a{0}]", levels) + TASK)

    def aliased_mebibytes(self, count: int) -> str:
        return self._refused_file(f"x-a: &a {'x' * MIB}\nx-b: [{'*a,' * (count - 1)}]\n{TASK}")

    def inherited_mebibytes(self, tasks: int) -> str:
        defaults = f"defaults: {{env: {{A: {'x' * MIB}}}}}\n"
        return self._refused_file(defaults + "tasks:\n" + lines("  t{0}: {{shell: x}}", tasks))

    def nesting_in_yaml(self, levels: int, name: str = "dag.yaml") -> str:
        lists = levels - 3
        return self._refused_file('{"tasks": {"a": {"value": ' + "[" * lists + "]" * lists + "}}}", name)

    def nesting_in_json(self, levels: int) -> str:
        return self.nesting_in_yaml(levels, "dag.json")

    def tasks(self, count: int) -> str:
        return self._refused_file("tasks:\n" + lines("  t{0}: {{value: 1}}", count))

    def dag_id(self, size: int) -> str:
        return self._refused_file(f"{TASK}id: {'a' * size}")

    def task_id(self, size: int) -> str:
        return self._refused_file(json.dumps({"tasks": {"a" * size: {"value": 1}}}), "dag.json")

    def run_id(self, size: int) -> str:
        return self.perdure("run", self.perdure.write(TASK, "dag.yaml"), "--run-id", "a" * size, code=2).err

    def tool_id(self, size: int) -> str:
        return self._refused_file(f"{TASK}tools:\n  ? {'a' * size}\n  : {{shell: x}}")

    def agent_id(self, size: int) -> str:
        return self._refused_file(f"{TASK}{MODEL}agents:\n  ? {'a' * size}\n  : {{model: m}}")

    def inner_agents(self, levels: int) -> str:
        agents = "agents:\n  a0: {model: m}\n" + lines("  a{1}: {{model: m, tools: [a{0}]}}", levels - 1)
        return self._refused_file(TASK + MODEL + agents)

    def guardrails(self, count: int) -> str:
        entries = lines("    - {{name: g{0}, stage: input, match: x, action: block}}", count)
        return self._refused_file(f"{TASK}{MODEL}agents:\n  a:\n    model: m\n    guardrails:\n{entries}")

    def notify_entries(self, count: int) -> str:
        return self._refused_file(TASK + "notify:\n" + lines("- {{on: run_failed, shell: x}}", count))

    def fallbacks(self, count: int) -> str:
        chain = lines("  m{1}: {{api: scripted, answers: [x], fallback: m{0}}}", count - 1)
        return self._refused_file(TASK + "models:\n  m0: {api: scripted, answers: [x]}\n" + chain)

    def digits_in_a_file(self, count: int) -> str:
        return self._refused_file(f"tasks: {{a: {{value: {'9' * count}}}}}")

    def items_in_a_file(self, count: int) -> str:
        return self._refused_file(f"tasks: {{a: {{value: 1, for_each: [{'1,' * count}]}}}}")

    # Expressions

    def expression_text(self, size: int) -> str:
        return self._refused_file(f"tasks: {{a: {{value: '{{{{ {'1+' * (size // 2)}1 }}}}'}}}}")

    def expression_nesting(self, levels: int) -> str:
        return self._refused_file(f"tasks: {{a: {{value: '{{{{ {'(' * levels}1{')' * levels} }}}}'}}}}")

    def mebibytes_built(self, count: int) -> str:
        task = {"value": "{{ " + "length(upper(tasks.a.output)) + " * count + "0 }}"}
        return self._failed_task(self._reader_of("x" * MIB, task), "ExpressionError")

    def pieces_of_a_split(self, count: int) -> str:
        task = {"value": "{{ split(tasks.a.output, ',') }}"}
        return self._failed_task(self._reader_of("," * count, task), "ExpressionError")

    def values_built(self, count: int) -> str:
        task = {"value": "{{ " + " + ".join(["tasks.a.output"] * (count // 1_000_000)) + " }}"}
        return self._failed_task(self._reader_of(ones(1_000_000), task, "json"), "ExpressionError")

    def value_nesting(self, levels: int) -> str:
        """Each task adds up to 43 levels."""
        tasks: dict[str, Any] = {"t0": {"value": 1}}
        for number, start in enumerate(range(0, levels, 43)):
            more = min(43, levels - start)
            value = f"{{{{ {'[' * more}tasks.t{number}.output{']' * more} }}}}"
            tasks[f"t{number + 1}"] = {"depends_on": f"t{number}", "value": value}
        return self._failed_task({"tasks": tasks}, "ExpressionError")

    # What tasks are given and give

    def _rendered(self, size: int, task: dict[str, Any]) -> str:
        text = "{{ tasks.a.output }}" * (size // MIB) + "x" * (size % MIB)
        dag = self._reader_of("x" * MIB, json.loads(json.dumps(task).replace("TEXT", text)))
        message = self._failed_task(dag, "PayloadTooLargeError")
        assert self.server.requests == []
        return message

    def prompt(self, size: int) -> str:
        return self._rendered(size, {"agent": "support", "prompt": "TEXT"})

    def standard_input(self, size: int) -> str:
        return self._rendered(size, {"command": ["wc"], "stdin": "TEXT"})

    def request_body(self, size: int) -> str:
        return self._rendered(size, {"http": {"url": self.server.tool("take").url, "body": "TEXT"}})

    def standard_output(self, size: int) -> str:
        return self._failed_task({"tasks": {"a": {"shell": printing(size)}}}, "PayloadTooLargeError")

    def log(self, size: int) -> str:
        self.perdure.run({"tasks": {"a": {"shell": printing(size) + " >&2"}}})
        text = self.perdure("logs", "r1", "a").out
        assert 8 * MIB <= text.count("x") < 8 * MIB + 100
        return text[-1000:]

    def nesting_in_output(self, levels: int) -> str:
        return self._failed_task(
            self._reader_of("[" * levels + "]" * levels, {}, "json"), "InvalidOutputError"
        )

    def digits_in_output(self, count: int) -> str:
        return self._failed_task(self._reader_of("9" * count, {}, "json"), "InvalidOutputError")

    def items(self, count: int) -> str:
        task = {"for_each": "{{ tasks.a.output }}", "value": 1}
        return self._failed_task(self._reader_of(ones(count), task, "json"), "LimitExceededError")

    def values_in_output(self, count: int) -> str:
        return self._failed_task(self._reader_of(ones(count - 1), {}, "json"), "InvalidOutputError")

    def item_key(self, size: int) -> str:
        task = {"for_each": [1], "for_each_key": "{{ tasks.a.output if item == 1 else 2 }}", "value": 1}
        return self._failed_task(self._reader_of("x" * size, task), "ExpressionError")

    # What servers reply

    def _download(self, reply: Reply, kind: str = "PayloadTooLargeError") -> str:
        self.server.tool("download").always(reply)
        return self._failed_task({"tasks": {"a": {"http": self.server.tool("download").url}}}, kind)

    def http_reply(self, size: int) -> str:
        return self._download(Reply(repeated(b"x", size)))

    def compressed_reply(self, size: int) -> str:
        packer = zlib.compressobj(1, wbits=31)
        chunks = itertools.chain(map(packer.compress, repeated(b"x", size)), (packer.flush() for _ in "1"))
        return self._download(Reply(chunks, headers={"Content-Encoding": "gzip"}))

    def reply_headers(self, size: int) -> str:
        headers = {f"X-{number}": "x" * 50_000 for number in range(size // 50_000 + 1)}
        return self._download(Reply("", headers=headers), "ConnectionError")

    def _answer(self, reply: Reply, kind: str = "PayloadTooLargeError") -> str:
        self.server.model().script(reply)
        return self._failed_task(agent_dag(self.server, {"act": {}}), kind)

    def model_reply(self, size: int) -> str:
        return self._answer(Reply(repeated(b"x", size)))

    def event_of_a_stream(self, size: int) -> str:
        return self._answer(Reply(itertools.chain([b"data: "], repeated(b"x", size)), headers=EVENT_STREAM))

    def streamed_answer(self, size: int) -> str:
        event = b'data: {"choices": [{"delta": {"content": "%b"}}]}\n\n' % (b"x" * 1024)
        return self._answer(Reply((event for _ in range(0, size, 1024)), headers=EVENT_STREAM))

    def values_in_a_reply(self, count: int) -> str:
        return self._answer(Reply(f'{{"choices": {ones(count)}}}'), "ModelResponseError")

    def values_in_a_stream(self, count: int) -> str:
        event = f'data: {{"choices": [{{"delta": {{"more": {ones(100_000)}}}}}]}}\n\n'.encode()
        return self._answer(Reply((event for _ in range(0, count, 100_000)), headers=EVENT_STREAM))

    def calls_in_an_answer(self, count: int) -> str:
        calls = ",".join(['{"function": {"name": "act"}}'] * count)
        return self._answer(
            Reply(f'{{"choices": [{{"message": {{"tool_calls": [{calls}]}}}}]}}'), "ModelResponseError"
        )

    def calls_in_a_stream(self, count: int) -> str:
        call = b'{"index": %d, "function": {"name": "act", "arguments": "{}"}}'
        events = (
            b'data: {"choices": [{"delta": {"tool_calls": [%b]}}]}\n\n' % (call % n) for n in range(count)
        )
        batches = iter(lambda: b"".join(itertools.islice(events, 1000)), b"")
        reply = Reply(itertools.chain(batches, [b"data: [DONE]\n\n"]), headers=EVENT_STREAM)
        return self._answer(reply, "ModelResponseError")

    def nesting_in_arguments(self, levels: int) -> str:
        return self._told_to_the_model('{"a":' * levels + "1" + "}" * levels)

    def values_in_arguments(self, count: int) -> str:
        return self._told_to_the_model(f'{{"a": {ones(count)}}}')

    def digits_in_arguments(self, count: int) -> str:
        return self._told_to_the_model(f'{{"a": {"9" * count}}}')

    def tool_key(self, size: int) -> str:
        return self._told_to_the_model({"a": "x" * size}, key="{{ args.a }}")

    def schema_depth(self, levels: int) -> str:
        links = {f"d{n}": {"$ref": f"#/$defs/d{n + 1}"} for n in range(levels)} | {f"d{levels}": {}}
        return self._told_to_the_model(
            {}, parameters={"type": "object", "$ref": "#/$defs/d0", "$defs": links}
        )

    def schema_work(self, size: int) -> str:
        """The lookahead reads to the end from every letter."""
        schema = {"type": "object", "properties": {"a": {"type": "string", "pattern": "(?=.*b)a"}}}
        return self._told_to_the_model({"a": "a" * size}, parameters=schema)

    def mcp_tools(self, count: int) -> str:
        self.perdure.write(lines("t{0}", count), "stock")
        return self._failed_task(mcp_dag(self.server, shop()), "McpError")

    def values_in_an_mcp_reply(self, count: int) -> str:
        self.perdure.write(f'{{"jsonrpc": "2.0", "id": 1, "result": {ones(count)}}}\n', "reply")
        dag = mcp_dag(self.server, {"command": ["sh", "-c", "while read -r _; do cat reply; done"]})
        return self._failed_task(dag, "McpError")

    def mcp_reply(self, size: int) -> str:
        dag = mcp_dag(self.server, {"command": ["sh", "-c", f"read -r _; {printing(size)}; cat"]})
        return self._failed_task(dag, "PayloadTooLargeError")
