"""The web page in Chromium, which Playwright drives. PERDURE_CHROMIUM names the browser, if it is not `chromium`."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager

import pytest
from api import Api
from playwright.sync_api import Browser, Page, expect, sync_playwright
from waiting import PATIENCE, SANITIZED

DESKTOP = {"viewport": {"width": 1360, "height": 860}}
PHONE = {"viewport": {"width": 390, "height": 800}, "is_mobile": True, "has_touch": True}
HAS_PAGE = os.environ.get("PERDURE_WEB") != "OFF"

# It can reach nothing but the loopback interface, whatever it or a page would like to.
FLAGS = [
    "--disable-quic",
    "--no-proxy-server",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]

expect.set_options(timeout=PATIENCE * 1000)


@contextmanager
def chromium() -> Iterator[Browser]:
    if not HAS_PAGE:
        pytest.skip("the build has no page")
    if SANITIZED:
        pytest.skip("the API's own tests cover what the daemon does for a browser")
    path = shutil.which(os.environ.get("PERDURE_CHROMIUM", "chromium"))
    assert path, "there is no chromium on the PATH; ./dev test installs it"
    with (
        sync_playwright() as playwright,
        playwright.chromium.launch(executable_path=path, args=FLAGS) as browser,
    ):
        yield browser


class Tabs:
    """Opens pages, each in a profile of its own, and notes what no page may ever do."""

    def __init__(self, browser: Browser) -> None:
        self._browser = browser
        self._pages: list[Page] = []
        self._tokens = 0
        self.faults: list[str] = []
        self.requested: list[str] = []

    def blank(self, device=DESKTOP, **options) -> Page:
        context = self._browser.new_context(**device, **{"locale": "en-US", "timezone_id": "UTC"} | options)
        context.set_default_timeout(PATIENCE * 1000)
        context.on("request", lambda request: self.requested.append(request.url))
        context.on("weberror", lambda error: self.faults.append(str(error.error)))
        context.on(
            "dialog", lambda dialog: (self.faults.append(f"alert: {dialog.message}"), dialog.dismiss())
        )
        context.on("console", lambda line: "Content Security" in line.text and self.faults.append(line.text))
        self._pages.append(page := context.new_page())
        return page

    def open(self, api: Api, view: str = "", role: str = "admin", name: str = "", **options) -> Page:
        """Goes to the view, as from a link, and signs in there with a new token."""
        self._tokens += 1
        page = self.blank(**options)
        page.goto(view if view.startswith("http") else f"{api.daemon.url}/#/{view}")
        sign_in(page, api.caller(role, name or f"{role}{self._tokens}").token)
        expect(page.get_by_text("Live", exact=True)).to_be_visible()
        return page

    def close(self) -> None:
        for page in self._pages:
            page.context.close()
        assert self.faults == []


def sign_in(page: Page, token: str) -> None:
    page.get_by_label("Token").fill(token)
    page.get_by_role("button", name="Sign in").click()


def go(page: Page, view: str) -> None:
    page.goto(f"{page.url.partition('#')[0]}#/{view}")


def button(within, name: str):
    return within.get_by_role("button", name=name, exact=True)


def link(within, name: str):
    return within.get_by_role("link", name=name, exact=True)


def shown_state(page: Page):
    """Of the run or task whose view this is."""
    return page.locator(".heading .state")


def node(page: Page, task: str):
    return (
        page.get_by_role("region", name="Task graph")
        .get_by_role("link")
        .filter(has=page.get_by_text(task, exact=True))
    )


def step(page: Page, number: int):
    return page.get_by_role("article", name=f"Step {number}", exact=True)
