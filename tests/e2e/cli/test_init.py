"""`init` writes a project that works, and `completion` a script that does."""

import re
import shutil

import pytest
from processes import Process

FILES = {
    "dags/support.yaml",
    "dags/shared/models.yaml",
    "dags/tools/lookup_order.sh",
    ".env.example",
    ".gitignore",
    "README.md",
}


def run_script(perdure, *command):
    return Process(list(command), perdure.folder, perdure.env, False).finish(0)


def test_the_printed_commands_run_the_starter_project(perdure):
    report = perdure.json("init", "new/my project")
    project = perdure.folder / "new/my project"
    assert {str(path.relative_to(project)) for path in project.rglob("*") if path.is_file()} == FILES
    assert set(report["created"]) == FILES and report["kept"] == []
    assert not perdure.data.exists()

    enter, run, serve = report["next"]
    assert "Order 17 has shipped." in run_script(perdure, "sh", "-ec", f"{enter}; {run} --json").out
    assert serve == "perdure serve --dags dags"


def test_the_starter_dag_is_scheduled_and_calls_its_tool(perdure):
    assert "perdure run dags/support.yaml" in perdure("init", ".").out
    (verdict,) = perdure.json("validate", "dags/support.yaml")["files"]
    assert verdict["problems"] == [] and verdict["next_ticks"]
    perdure("run", "dags/support.yaml", "--run-id", "r1", "--param", "order=18")
    results = [step.get("result", "") for step in perdure.journal("reply")["steps"]]
    assert any('"18"' in result and '"shipped"' in result for result in results)


def test_init_overwrites_nothing(perdure):
    perdure.write("mine", "README.md")
    (perdure.folder / ".gitignore").symlink_to("nowhere")
    assert set(perdure.json("init", ".")["kept"]) == {"README.md", ".gitignore"}
    assert perdure.lines("README.md") == ["mine"]
    assert not (perdure.folder / "nowhere").exists()
    assert perdure.json("init", ".")["created"] == []


def test_init_refuses_a_file_in_place_of_the_folder(perdure):
    assert "cannot write taken/" in perdure.refusal("init", perdure.write("x", "taken"), code=2)["message"]


def offered_by_bash(perdure, *words):
    perdure.write(perdure("completion", "bash").out, "script")
    script = (
        'source ./script; COMP_WORDS=("$0" "$@"); COMP_CWORD=$#; _perdure; printf "%s\\n" "${COMPREPLY[@]}"'
    )
    return set(run_script(perdure, "bash", "-c", script, "perdure", *words).out.splitlines()) - {""}


def test_bash_completes_commands_flags_and_files(perdure):
    perdure.write("", "my dags/a.yaml")
    perdure.write("", "my file.yaml")
    commands = set(re.findall(r"^  ([\w-]+) ", perdure("--help").out, re.MULTILINE)) - {"perdure"}
    assert {"run", "serve"} <= commands == offered_by_bash(perdure, "")
    assert offered_by_bash(perdure, "--data", "run", "ret") == {"retry"}
    assert offered_by_bash(perdure, "--json", "retry", "r1", "--dr") == {"--dry-run"}
    assert offered_by_bash(perdure, "run", "my") == {"my dags", "my file.yaml"}
    assert offered_by_bash(perdure, "serve", "--dags", "my") == {"my dags"}
    assert offered_by_bash(perdure, "serve", "--dags", "=", "my") == {"my dags"}
    assert offered_by_bash(perdure, "run", "--run-id", "") == set()
    assert offered_by_bash(perdure, "completion", "z") == {"zsh"}


@pytest.mark.parametrize("shell", ["zsh", "fish"])
def test_other_shells_get_a_script(perdure, shell):
    script = perdure.json("completion", shell)["script"]
    assert "backfill" in script and "repeat-effects" in script
    if program := shutil.which(shell):
        run_script(perdure, program, "-n", perdure.write(script, "script"))


def test_an_unknown_shell_is_refused(perdure):
    assert "bash, zsh, fish" in perdure.refusal("completion", "csh", code=2)["message"]
