"""Breaks each guarantee in a copy of the source, and fails unless the check for it notices.

Usage: hunt.py FOLDER

The copy is built once, with every mutant in it. PERDURE_MUTANT names the one that is awake.
"""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

from mutants import MUTANTS

ROOT = Path(__file__).resolve().parents[2]
COPIED = ["CMakeLists.txt", "cmake", "docs/openapi.json", "engine", "include", "journal", "operators"]
COPIED += ["packaging", "scheduler", "tests/journal", "tests/simulation", "tests/support"]
COPIED += ["tests/stories/fake_loop.hpp", "tests/stories/fake_world.hpp", "benchmarks/slow_syncs.cpp"]
MOST_SEEDS = 5_000
SEEDS_WITHOUT_A_MUTANT = 500


def mutated_files():
    """Raises LookupError if the source has moved on from a mutant."""
    texts = {}
    for mutant in MUTANTS:
        text = texts.get(mutant.file) or "#include <cstdlib>\n" + (ROOT / mutant.file).read_text()
        if text.count(mutant.old) != 1:
            raise LookupError(f'"{mutant.name}" needs {mutant.old!r} once in {mutant.file}')
        is_awake = f'(std::getenv("PERDURE_MUTANT") == std::string_view("{mutant.name}"))'
        texts[mutant.file] = text.replace(mutant.old, mutant.new.replace("MUTATED", is_awake))
    return texts


def configure_copy(folder):
    shutil.rmtree(folder, ignore_errors=True)
    for name in COPIED:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (shutil.copytree if (ROOT / name).is_dir() else shutil.copy)(ROOT / name, folder / name)
    for name, text in mutated_files().items():
        (folder / name).write_text(text)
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
    targets = ["--target", "perdure_simulator", "perdure_tests"]
    subprocess.run(["cmake", "--build", "build", *targets], cwd=folder, stdout=sys.stderr, check=True)


def run_check(folder, awake, check, seeds, first=1, owners=False):
    if check == "disk":
        command = ["build/perdure_tests", "--gtest_filter=PowerLoss.NoAcknowledgedCommitIsLost*"]
    else:
        command = ["build/perdure_simulator", "--seed", str(first), "--seeds", str(seeds), "--failures", "1"]
        command += ["--only", check] if check else []
        command += ["--owners"] if owners else []
    environment = os.environ | {"PERDURE_MUTANT": awake}
    return subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True, check=False)


def first_finding(folder, mutant):
    """What its check says is wrong, or None. A crash is no finding, but a seed that never ends is."""
    result = run_check(folder, mutant.name, mutant.caught_by, MOST_SEEDS, mutant.first_seed, mutant.owners)
    if mutant.caught_by == "ending" and "went round in circles" in result.stderr:
        return result.stderr.partition(":")[0] + ": it went round in circles"
    found = re.search(r"seed \d+: [^\\\n]*", result.stdout)
    if not found:
        print(result.stderr[-2000:], file=sys.stderr)
    return found[0] if found else None


def main(folder):
    build(folder)
    for check, owners in (("disk", False), (None, False), (None, True)):
        if (
            control := run_check(folder, "none", check, SEEDS_WITHOUT_A_MUTANT, owners=owners)
        ).returncode != 0:
            sys.exit(f"with no mutant awake:\n{control.stdout}{control.stderr}")
    caught = 0
    for mutant in MUTANTS:
        finding = first_finding(folder, mutant)
        caught += finding is not None
        print(f"{mutant.name}\n    {finding or f'NOT CAUGHT by {mutant.caught_by}'}", flush=True)
    print(f"{caught} of {len(MUTANTS)} mutants were caught")
    return caught == len(MUTANTS)


if __name__ == "__main__":
    sys.exit(0 if main(Path(sys.argv[1])) else 1)
