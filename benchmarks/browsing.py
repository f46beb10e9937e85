"""How the web page copes with large runs, in headless Chromium without a GPU."""

import os
import shutil
import time
from collections.abc import Iterator

from client import Json
from processes import free_ports
from stub import serving
from tables import Row, percentile
from workspace import workspace

# Scrolls down and up at 6,000 pixels a second, and gives the time between frames.
SCROLL = """(seconds) => new Promise((done) => {
  const gaps = [];
  let last, began;
  const frame = (now) => {
    began ??= now;
    if (last) gaps.push(now - last);
    scrollBy(0, (now - began < 750 * seconds ? 6 : -6) * (now - (last ?? now)));
    last = now;
    now - began < 1000 * seconds || gaps.length < 2 ? requestAnimationFrame(frame) : done(gaps);
  };
  requestAnimationFrame(frame);
})"""


def large_dags(stub_url: str, instances: int, turns: int) -> dict[str, Json]:
    each = {"for_each": list(range(instances)), "for_each_key": "{{ item }}"}
    calls = [
        {"text": f"Page {turn} is next.", "calls": [{"tool": "look", "arguments": {"page": turn}}]}
        for turn in range(turns)
    ]
    look = {"http": {"url": f"{stub_url}/tool/1024"}, "effect": "read", "parameters": {"type": "object"}}
    return {
        "wide": {"tasks": {"each": each | {"value": "{{ item }}"}}},
        "busy": {"max_active_tasks": 8, "tasks": {"each": each | {"command": ["sleep", "0.05"]}}},
        "long": {
            "models": {"m": {"api": "scripted", "answers": [*calls[1:], "All read."]}},
            "tools": {"look": look},
            "agents": {"reader": {"model": "m", "tools": ["look"]}},
            "tasks": {"read": {"agent": "reader", "prompt": "Go.", "limits": {"turns": turns + 1}}},
        },
    }


def page(scale: float) -> Iterator[Row]:
    """From a view's address to its first rows, then 4 s of scrolling. A frame is due every 16.7 ms."""
    from playwright.sync_api import sync_playwright  # The other benchmarks need nothing but Python.

    instances, turns = round(5000 * scale), round(1000 * scale) + 1
    views = {
        f"{instances:,} instances": "wide/tasks/each",
        "Their timeline": "wide?view=timeline&open=each",
        f"{2 * turns - 1:,} steps with results of 1 KiB": "long/tasks/read",
        f"{instances:,} instances, while they run": "busy/tasks/each",
    }
    [port] = free_ports(1)
    chromium = shutil.which(os.environ.get("PERDURE_CHROMIUM", "chromium"))
    with serving() as stub, workspace() as space, sync_playwright() as playwright:
        for name, dag in large_dags(stub.url, instances, turns).items():
            space.write(f"dags/{name}.json", dag)
        space.serve("--listen", f"127.0.0.1:{port}")
        for name in ("wide", "long"):
            if (
                space.api.post("/api/v1/runs", {"dag": name, "run_id": name, "wait": "10m"})["state"]
                != "success"
            ):
                raise SystemExit(f"the run of {name} did not succeed")
        tab = playwright.chromium.launch(executable_path=chromium).new_page(
            viewport={"width": 1360, "height": 860}
        )
        tab.goto(f"http://127.0.0.1:{port}/")
        tab.get_by_label("Token").fill(
            space.api.post("/api/v1/tokens", {"name": "b", "role": "admin"})["token"]
        )
        tab.keyboard.press("Enter")
        for label, view in views.items():
            tab.goto(f"http://127.0.0.1:{port}/#/inbox")
            tab.get_by_text("Nothing is waiting").wait_for()
            if view.startswith("busy"):
                space.api.post("/api/v1/runs", {"dag": "busy", "run_id": "busy"})
            began = time.perf_counter()
            tab.goto(f"http://127.0.0.1:{port}/#/runs/{view}")
            tab.wait_for_function("() => document.querySelectorAll('[role=listitem]').length > 10")
            shown = time.perf_counter() - began
            gaps = tab.evaluate(SCROLL, 4 * scale)
            yield {
                "View": label,
                "ms to show": 1000 * shown,
                "Frame ms, p50": percentile(gaps, 50),
                "p99": percentile(gaps, 99),
                "Longest": max(gaps),
                "Elements": tab.evaluate("document.querySelectorAll('*').length"),
            }
