"""The hunt is too slow for CI, which only keeps the mutants from going stale."""

import re

from hunt import ROOT, configure_copy, mutated_files
from mutants import MUTANTS


def test_every_mutant_still_fits_the_source():
    files = mutated_files()

    for mutant in MUTANTS:
        assert f'"{mutant.name}"' in files[mutant.file]


def test_the_copy_has_every_file_that_cmake_names(tmp_path):
    configure_copy(tmp_path)

    assert "perdure_simulator" in (tmp_path / "build/build.ninja").read_text()


def test_every_guarantee_has_a_mutant():
    header = (ROOT / "tests/simulation/chronicle.hpp").read_text()
    guarantees = header.split("return names(")[1].split(")")[0].split('"')[1::2]

    assert {mutant.caught_by for mutant in MUTANTS if mutant.is_simulated} == set(guarantees)


def test_every_test_that_a_mutant_names_exists():
    cpp_tests = "".join(path.read_text() for path in (ROOT / "tests").rglob("*_test.cpp"))

    for test in {mutant.caught_by for mutant in MUTANTS if not mutant.is_simulated}:
        if "::" in test:
            file, name = test.split("::")
            assert f"def {name}(" in (ROOT / file).read_text()
        else:
            suite, name = test.rstrip("*").split(".")
            assert re.search(rf"\({suite},\s+{name}", cpp_tests), test
