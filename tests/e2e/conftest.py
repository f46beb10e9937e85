"""The fixtures of the end-to-end tests. PERDURE_BIN names the binary under test."""

import os
from collections.abc import Iterator
from pathlib import Path

import pytest

pytest.register_assert_rewrite("busy_run", "daemon", "driver", "loopback", "processes")

from driver import Perdure  # noqa: E402
from loopback import Server  # noqa: E402


@pytest.fixture(scope="session")
def binary() -> Path:
    path = Path(os.environ.get("PERDURE_BIN", Path(__file__).parents[2] / "build" / "perdure")).absolute()
    if not path.is_file():
        pytest.fail(f"{path} does not exist; run ./dev build, or set PERDURE_BIN", pytrace=False)
    return path


@pytest.fixture
def perdure(binary: Path, tmp_path: Path) -> Iterator[Perdure]:
    """The binary, in an empty folder and a clean environment."""
    with Perdure(binary, tmp_path) as driver:
        yield driver


@pytest.fixture
def server() -> Iterator[Server]:
    """Models and HTTP tools on the loopback interface, which count what reaches them."""
    with Server() as loopback:
        yield loopback
