"""The fixtures of the end-to-end tests. PERDURE_BIN names the binary under test."""

import os
import signal
from collections.abc import Iterator
from pathlib import Path

import pytest

pytest.register_assert_rewrite("browser", "busy_run", "daemon", "driver", "loopback", "processes")

from browser import Tabs, chromium  # noqa: E402
from cluster import Cluster  # noqa: E402
from driver import Perdure  # noqa: E402
from loopback import Server  # noqa: E402
from postgres import Postgres  # noqa: E402

# `nohup` and `&` start the tests with these ignored. Every process would inherit that, and rightly pass over
# the signal that a test sends it. A handler keeps this process deaf, and is not inherited.
for inherited in (signal.SIGHUP, signal.SIGINT, signal.SIGQUIT):
    if signal.getsignal(inherited) == signal.SIG_IGN:
        signal.signal(inherited, lambda *_: None)


@pytest.fixture(scope="session")
def binary() -> Path:
    path = Path(os.environ.get("PERDURE_BIN", Path(__file__).parents[2] / "build" / "perdure")).absolute()
    if not path.is_file():
        pytest.fail(f"{path} does not exist; run ./dev build, or set PERDURE_BIN", pytrace=False)
    return path


@pytest.fixture
def perdure(binary: Path, tmp_path: Path, request) -> Iterator[Perdure]:
    """The binary, in an empty folder and a clean environment. `on_both_stores` also gives it PostgreSQL."""
    is_shared = getattr(request, "param", "") == "postgres"
    store = {"PERDURE_STORE": request.getfixturevalue("database")} if is_shared else {}
    with Perdure(binary, tmp_path) as driver:
        driver.env |= store
        yield driver


@pytest.fixture(scope="session")
def postgres() -> Iterator[Postgres]:
    with Postgres() as started:
        yield started


@pytest.fixture
def database(postgres) -> Iterator[str]:
    with postgres.database() as url:
        yield url


@pytest.fixture
def cluster(database, perdure) -> Cluster:
    return Cluster(perdure, database)


@pytest.fixture
def server() -> Iterator[Server]:
    """Models and HTTP tools on the loopback interface, which count what reaches them."""
    with Server() as loopback:
        yield loopback


@pytest.fixture(scope="module")
def browser():
    """Not for the session: while Playwright runs, no other test could start an asyncio loop."""
    with chromium() as started:
        yield started


@pytest.fixture
def tabs(browser) -> Iterator[Tabs]:
    opened = Tabs(browser)
    yield opened
    opened.close()
