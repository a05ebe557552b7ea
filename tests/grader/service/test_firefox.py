"""Links into the one-file reports, in Debian's Firefox.

Playwright drives only its own builds of Firefox, so this speaks Marionette, which Firefox has built in.
"""

import itertools
import json
import os
import socket
import subprocess
import time

import pytest

from tests.grader.support import VERDICTS, peek, record, sop, write_claims, wrong
from tests.support import need_program

pytestmark = [pytest.mark.slow, pytest.mark.interop]

PREFERENCES = {
    "marionette.port": 0,
    "datareporting.healthreport.uploadEnabled": False,
    "datareporting.policy.dataSubmissionEnabled": False,
    "toolkit.telemetry.enabled": False,
    "network.captive-portal-service.enabled": False,
    "network.connectivity-service.enabled": False,
    "network.dns.disabled": True,
}
IN_VIEW = """
const target = document.querySelector(":target"), box = target?.getBoundingClientRect();
return Boolean(target?.checkVisibility() && box.top >= 0 && box.top < innerHeight);
"""


def eventually(condition):
    deadline = time.monotonic() + 90
    while not (found := condition()) and time.monotonic() < deadline:
        time.sleep(0.1)
    return found


@pytest.fixture(scope="module")
def firefox(tmp_path_factory):
    """A function that sends one WebDriver command, and returns its value."""
    program, home = (
        need_program("firefox-esr", "run .ci/setup/firefox.sh"),
        tmp_path_factory.mktemp("firefox"),
    )
    lines = [f"user_pref({json.dumps(name)}, {json.dumps(value)});" for name, value in PREFERENCES.items()]
    (home / "user.js").write_text("\n".join(lines))
    command = [program, "--headless", "--marionette", "--no-remote", "--profile", home]
    environment = {"HOME": str(home), "PATH": os.defpath, "MOZ_CRASHREPORTER_DISABLE": "1"}
    with subprocess.Popen(command, env=environment) as process:
        try:
            port_file = home / "MarionetteActivePort"
            port = int(eventually(lambda: port_file.exists() and port_file.read_text()))
            with socket.create_connection(("127.0.0.1", port), 120) as link, link.makefile("rb") as replies:

                def read():
                    length = b"".join(itertools.takewhile(bytes.isdigit, iter(lambda: replies.read(1), b"")))
                    return json.loads(replies.read(int(length)))

                def send(name, **parameters):
                    body = json.dumps([0, 1, f"WebDriver:{name}", parameters])
                    link.sendall(f"{len(body)}:{body}".encode())
                    _, _, error, result = read()
                    assert error is None, error
                    return result.get("value") if isinstance(result, dict) else result

                read()
                send("NewSession")
                yield send
        finally:
            process.terminate()


@pytest.fixture
def runs(db, tmp_path):
    claims = write_claims(tmp_path / "claims", VERDICTS * 3)
    record(db, "base", peek, claims)
    record(db, "new", wrong, claims)


def test_a_link_in_a_comparison_opens_the_folded_traces(runs, firefox, tmp_path):
    sop("compare", "base", "new", "--output", path := tmp_path / "comparison.html")
    firefox("Navigate", url=path.as_uri())
    assert not firefox("ExecuteScript", script=IN_VIEW, args=[])
    (link,) = firefox("FindElement", using="link text", value="claims 7").values()
    firefox("ElementClick", id=link)
    assert eventually(lambda: firefox("ExecuteScript", script=IN_VIEW, args=[]))


def test_an_address_opens_an_episode_that_is_folded_twice(runs, firefox, tmp_path):
    sop("grade", "new", "--output", path := tmp_path / "report.html")
    last = path.read_text().rsplit('id="episode-', 1)[1].split('"')[0]
    firefox("Navigate", url=f"{path.as_uri()}#episode-{last}")
    assert eventually(lambda: firefox("ExecuteScript", script=IN_VIEW, args=[]))
