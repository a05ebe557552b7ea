import os

import pytest
from playwright.sync_api import sync_playwright

from tests.grader.service.support import NEW, careless, grader
from tests.grader.support import record, write_claims, wrong_on
from tests.support import need_program

QUIET = (
    "--disable-gpu --disable-quic --no-first-run --disable-background-networking --disable-component-update"
)


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    folder = tmp_path_factory.mktemp("service")
    claims = write_claims(folder / "claims")
    record(folder / "db", "base", wrong_on(), claims, label="careful")
    record(folder / "db", NEW, careless, claims, label="<u>careless</u>")
    with grader(folder / "db", "--max-upload", "100000", "--allowed-host", "grader.test") as running:
        yield running


@pytest.fixture(scope="module")
def playwright():
    with sync_playwright() as running:
        yield running


@pytest.fixture(scope="module")
def browser(playwright, tmp_path_factory):
    chromium = need_program("chromium", "run .ci/setup/chromium.sh")
    environment = {"HOME": str(tmp_path_factory.mktemp("chromium")), "PATH": os.defpath}
    with playwright.chromium.launch(
        executable_path=chromium, args=[*QUIET.split(), "--disable-sync"], env=environment
    ) as launched:
        yield launched


@pytest.fixture
def page(browser):
    """A page that must break no content policy and load nothing from elsewhere."""
    with browser.new_context() as context:
        page, complaints, requests = context.new_page(), [], []
        page.on("console", lambda message: complaints.append(message.text))
        page.on("request", lambda request: requests.append(request.url))
        yield page
    assert not [text for text in complaints if "Content Security Policy" in text]
    assert all(url.startswith(("http://127.0.0.1:", "file:", "data:")) for url in requests)
