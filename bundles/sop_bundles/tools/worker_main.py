"""The process in which a user's `tools.py` or `reference.py` runs. `worker_process.py` starts it."""

import contextlib
import io
import os
import sys

from sop_bundles.tools.user_code import describe
from sop_bundles.tools.worker_channel import Channel
from sop_bundles.tools.worker_solve import Solver
from sop_bundles.tools.worker_tools import Tools
from sop_mcp.errors import BundleError

_MOST_MEMORY = 2 * 2**30
_LARGEST_FILE = 2**30


def _limit_resources() -> None:
    """Only the soft limits, so that code which needs more can raise them."""
    if sys.platform != "win32":
        import resource

        for kind, most in ((resource.RLIMIT_DATA, _MOST_MEMORY), (resource.RLIMIT_FSIZE, _LARGEST_FILE)):
            soft, hard = resource.getrlimit(kind)
            if soft == resource.RLIM_INFINITY or soft > most:
                with contextlib.suppress(ValueError):  # macOS refuses one below what is mapped already
                    resource.setrlimit(kind, (most, hard))


def _serve(channel: Channel) -> None:
    sys.path.append(str(channel.path.parent))
    channel.arm(channel.setup["start_timeout"])
    try:
        code = Tools(channel) if "tools" in channel.setup else Solver(channel)
    except BaseException as error:  # noqa: BLE001 - a user's code may raise anything
        cause = error.__cause__ if isinstance(error, BundleError) else None
        channel.send({"error": describe(cause or error, channel.path)})
        return
    channel.send({"result": None})
    while True:
        channel.arm(0)
        request = channel.receive()
        channel.arm(channel.timeout)
        channel.send(code.answer(request))


def main() -> None:
    incoming, replies = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    # The user's code reads nothing and prints to stderr, even from C or a child process.
    null = os.open(os.devnull, os.O_RDWR)
    os.dup2(null, 0)
    os.dup2(null if sys.stderr is None else 2, 1)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace", line_buffering=True)
    _limit_resources()
    _serve(Channel(incoming, replies))
