"""Installed outside the checkout, by CMake or from the Debian package, Perdure runs an example."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest
from driver import Perdure
from waiting import SANITIZED

PROJECT = Path(__file__).parents[3]
UNIT = "lib/systemd/system/perdure.service"

pytestmark = pytest.mark.skipif(SANITIZED, reason="only the release build is installed")


def output_of(*command):
    done = subprocess.run([str(word) for word in command], capture_output=True, text=True, timeout=300)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def build(binary):
    if not (binary.parent / "cmake_install.cmake").exists():
        pytest.skip("PERDURE_BIN is not in a CMake build folder")
    return binary.parent


@pytest.fixture(scope="module")
def prefix(build, tmp_path_factory):
    folder = tmp_path_factory.mktemp("prefix")
    output_of("cmake", "--install", build, "--prefix", folder)
    return folder


@pytest.fixture(scope="module")
def package(build, tmp_path_factory):
    if not shutil.which("dpkg-deb"):
        pytest.skip("this system has no dpkg")
    return Path(output_of(PROJECT / "scripts/package.sh", build, tmp_path_factory.mktemp("deb")).strip())


@pytest.fixture(scope="module")
def unpacked(package):
    output_of("dpkg-deb", "-x", package, package.parent / "root")
    return package.parent / "root/usr"


@pytest.mark.parametrize("way", ["prefix", "unpacked"])
def test_an_installation_runs_an_example(way, request, tmp_path):
    root = request.getfixturevalue(way)
    with Perdure(root / "bin/perdure", tmp_path) as installed:
        status = installed.json("run", str(root / "share/perdure/examples/branching.yaml"))
        assert status.task("verdict")["output"] == "accepted 3 amounts"
        for shell, pattern in {"bash": "*/perdure", "zsh": "*/_perdure", "fish": "*/perdure.fish"}.items():
            (script,) = root.glob(f"share/{shell}*/{pattern}")
            assert script.read_text() == installed("completion", shell).out
    assert os.access(root / "share/perdure/examples/refund/demo.sh", os.X_OK)
    assert (root / "share/doc/perdure/docs/operating.md").is_file()
    for part in ("include/perdure/perdure.hpp", "lib*/**/libperdure.so.2", "lib*/**/perdure-config.cmake"):
        assert list(root.glob(part)), part


def test_the_package_names_what_it_needs(package, unpacked, perdure):
    version = perdure("--version").out.split()[-1]
    assert package.name == f"perdure_{version}_{output_of('dpkg', '--print-architecture').strip()}.deb"
    needed = {item.split()[0] for item in output_of("dpkg-deb", "-f", package, "Depends").split(",")}
    assert {"libc6", "tzdata", "ca-certificates"} <= needed
    assert any(name.startswith("librocksdb") for name in needed)
    assert any(name.startswith("libboost-json") for name in needed), "libperdure.so needs it"
    assert ".symtab" not in output_of("readelf", "--sections", unpacked / "bin/perdure")
    assert 'ExecStart="/usr/bin/perdure" serve' in (unpacked / UNIT).read_text()
    # dpkg deletes what a package lists, and must never delete the journal.
    listed = output_of("dpkg-deb", "-c", package)
    assert "./etc/perdure/dags/" in listed and "./var" not in listed


@pytest.mark.skipif(not shutil.which("systemd-analyze"), reason="this system has no systemd")
def test_systemd_accepts_the_unit(prefix):
    command = ["systemd-analyze", "verify", str(prefix / UNIT)]
    done = subprocess.run(command, capture_output=True, text=True, timeout=300)
    assert done.returncode == 0 and "perdure.service" not in done.stderr, done.stderr
