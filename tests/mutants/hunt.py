"""Breaks each guarantee in a copy of the source, and fails unless the check for it notices.

Usage: hunt.py FOLDER [NAME...]

The copy is built once, with every mutant in it. Its file `awake` names the one that is awake, since tests and
tools do not pass the environment on. With names, only the mutants whose names contain one of them are tried.
"""

import itertools
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

from mutant import THEMES
from mutants import MUTANTS

ROOT = Path(__file__).resolve().parents[2]
COPIED = ["CMakeLists.txt", "cmake", "docs/openapi.json", "engine", "include", "journal", "operators"]
COPIED += ["packaging", "scheduler", "tests", "examples", "benchmarks/slow_syncs.cpp"]
MOST_SEEDS = 5_000
SEEDS_WITHOUT_A_MUTANT = 500
AWAKE_HEADER = """#pragma once
#include <fstream>
#include <string>
inline bool is_awake(const char* mutant) {
  static const std::string awake = [] {
    std::string name;
    std::getline(std::ifstream(R"(FOLDER/awake)"), name);
    return name;
  }();
  return awake == mutant;
}
"""


def mutated_files():
    """Raises LookupError if the source has moved on from a mutant."""
    texts = {}
    for mutant in MUTANTS:
        text = texts.get(mutant.file) or '#include "awake.hpp"\n' + (ROOT / mutant.file).read_text()
        if text.count(mutant.old) != 1:
            raise LookupError(f'"{mutant.name}" needs {mutant.old!r} once in {mutant.file}')
        is_awake = f'is_awake("{mutant.name}")'
        texts[mutant.file] = text.replace(mutant.old, mutant.new.replace("MUTATED", is_awake))
    return texts


def make_copy(folder):
    shutil.rmtree(folder, ignore_errors=True)
    for name in COPIED:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (shutil.copytree if (ROOT / name).is_dir() else shutil.copy)(ROOT / name, folder / name)
    for name, text in mutated_files().items():
        (folder / name).write_text(text)
    (folder / "awake.hpp").write_text(AWAKE_HEADER.replace("FOLDER", str(folder)))


def configure_copy(folder):
    make_copy(folder)
    options = [
        "-G",
        "Ninja",
        "-DCMAKE_COMPILE_WARNING_AS_ERROR=ON",
        "-DPERDURE_TESTS=ON",
        "-DPERDURE_WEB=OFF",
    ]
    subprocess.run(["cmake", "-B", "build", *options], cwd=folder, stdout=subprocess.DEVNULL, check=True)


def build(folder):
    configure_copy(folder)
    targets = ["--target", "perdure", "perdure_simulator", "perdure_tests"]
    subprocess.run(["cmake", "--build", "build", *targets], cwd=folder, stdout=sys.stderr, check=True)


def run(command, folder, awake, cwd=None):
    (folder / "awake").write_text(awake)
    environment = os.environ | {"PERDURE_BIN": str(folder / "build/perdure")}
    return subprocess.run(
        command, cwd=cwd or folder, env=environment, capture_output=True, text=True, check=False
    )


def simulate(folder, awake, seeds, *options):
    return run(["build/perdure_simulator", "--seeds", str(seeds), "--failures", "1", *options], folder, awake)


def run_test(folder, awake, test):
    """Says "passed" or "failed", and otherwise shows why it is neither: it crashed, or there is no such test."""
    if "::" in test:
        command = [ROOT / "build/venv/bin/pytest", "-q", "-n0", "-x", "-p", "no:cacheprovider", test]
        result = run(command, folder, awake, cwd=ROOT)
        passed, failed = r"[1-9]\d* passed", r"1 failed"
    else:
        result = run(["build/perdure_tests", f"--gtest_filter={test}"], folder, awake)
        passed, failed = r"\[  PASSED  \] [1-9]", r"\[  FAILED  \] \d+ test"
    if re.search(failed, result.stdout):
        return "failed"
    if result.returncode == 0 and re.search(passed, result.stdout):
        return "passed"
    print(result.stdout[-2000:], result.stderr[-2000:], file=sys.stderr)
    return None


def first_finding(folder, mutant):
    """What its check says is wrong, or None. A crash is no finding, but a seed that never ends is."""
    if not mutant.is_simulated:
        if run_test(folder, "none", mutant.caught_by) != "passed":
            sys.exit(f"{mutant.caught_by} does not pass with no mutant awake")
        has_failed = run_test(folder, mutant.name, mutant.caught_by) == "failed"
        return f"{mutant.caught_by} fails" if has_failed else None
    options = ["--only", mutant.caught_by] + ["--owners"] * mutant.owners + ["--external"] * mutant.external
    options.append(f"--{mutant.theme}")
    result = simulate(folder, mutant.name, MOST_SEEDS, *options)
    if mutant.caught_by == "ending" and "went round in circles" in result.stderr:
        return result.stderr.partition(":")[0] + ": it went round in circles"
    found = re.search(r"seed \d+: [^\n]*", result.stdout)
    if not found:
        print(result.stderr[-2000:], file=sys.stderr)
    return found[0] if found else None


def hunt(folder, mutants):
    caught = 0
    for mutant in mutants:
        finding = first_finding(folder, mutant)
        caught += finding is not None
        print(f"{mutant.name}\n    {finding or f'NOT CAUGHT by {mutant.caught_by}'}", flush=True)
    print(f"{caught} of {len(mutants)} mutants were caught")
    return caught == len(mutants)


def main(folder, names):
    mutants = [mutant for mutant in MUTANTS if not names or any(name in mutant.name for name in names)]
    if not mutants:
        sys.exit("no mutant has such a name; tests/mutants/mutants.py lists them")
    build(folder)
    for theme, owners in itertools.product(THEMES, ([], ["--owners"])):
        options = [f"--{theme}", *owners]
        if (control := simulate(folder, "none", SEEDS_WITHOUT_A_MUTANT, *options)).returncode != 0:
            sys.exit(f"with no mutant awake:\n{control.stdout}{control.stderr}")
    return hunt(folder, mutants)


if __name__ == "__main__":
    sys.exit(0 if main(Path(sys.argv[1]).absolute(), sys.argv[2:]) else 1)
