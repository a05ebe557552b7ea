"""A worker's end of the pipe to its parent. Messages are lines of JSON."""

import faulthandler
import json
import os
import queue
import signal
import sys
import threading
from pathlib import Path
from typing import IO, Any

from sop_bundles.bundle import ToolError, UncertainWriteError
from sop_bundles.files.json_values import to_json
from sop_mcp.records import Failure

_MAX_REPLY_BYTES = 8 * 2**20
_GRACE_SECONDS = 5


class Channel:
    def __init__(self, incoming: IO[bytes], replies: IO[bytes]) -> None:
        self._requests: queue.SimpleQueue[bytes] = queue.SimpleQueue()
        self._replies = replies
        self._asking = threading.Lock()
        self.null = Path(os.devnull).open("w", encoding="utf-8", errors="replace")  # noqa: SIM115
        threading.Thread(target=self._receive_all, args=(incoming,), daemon=True).start()
        self.setup = self.receive()
        self.path = Path(self.setup["path"])
        self.timeout: float = self.setup["timeout"]

    def _receive_all(self, stream: IO[bytes]) -> None:
        """The pipe closes when the parent ends, however it ends, and then so do we."""
        for line in stream:
            self._requests.put(line)
        if sys.platform != "win32" and os.getpgrp() == os.getpid():
            os.killpg(os.getpid(), signal.SIGKILL)
        os._exit(0)

    def receive(self) -> dict[str, Any]:
        message: dict[str, Any] = json.loads(self._requests.get())
        return message

    def arm(self, seconds: float) -> None:
        """End this process even if the parent is gone and the code never lets go of the interpreter."""
        if seconds:
            faulthandler.dump_traceback_later(seconds + _GRACE_SECONDS, exit=True, file=self.null)
        else:
            faulthandler.cancel_dump_traceback_later()

    def send(self, message: dict[str, Any]) -> None:
        line = json.dumps(message).encode("ascii")
        if len(line) > _MAX_REPLY_BYTES:
            error = f"The result is larger than the limit of {_MAX_REPLY_BYTES // 2**20} MiB."
            line = json.dumps({"error": error, "failure": Failure.BROKEN}).encode("ascii")
        self._replies.write(b"\n\x1e" + line + b"\n")
        self._replies.flush()

    def ask(self, question: str, /, *args: Any, **named: Any) -> Any:
        message = {"question": question, "args": to_json(args), "named": to_json(named)}
        if len(json.dumps(message)) > _MAX_REPLY_BYTES:
            raise ToolError(f"The values are larger than the limit of {_MAX_REPLY_BYTES // 2**20} MiB.")
        with self._asking:
            self.send(message | {"progress": "asking_is_progress" in self.setup})
            reply = self.receive()
        if "misuse" in reply:
            raise TypeError(reply["misuse"])
        if "error" in reply:
            raise (UncertainWriteError if reply.get("uncertain") else ToolError)(reply["error"])
        return reply["result"]
