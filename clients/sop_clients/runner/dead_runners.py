"""A runner's name in the store, which tells other runners how to judge whether it is alive."""

import os
import secrets
import socket
import sys
import uuid
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from sop_mcp._util.strict_json import content_hash

DEFAULT_LEASE = 30.0


@dataclass(frozen=True)
class Owner:
    host: str
    pid: int
    lease: float
    """Seconds of silence after which it may be taken for dead. It beats several times in that span."""
    token: str

    def __str__(self) -> str:
        return f"{self.host}:{self.pid}:{self.lease:g}:{self.token}"

    @classmethod
    def new(cls, lease: float) -> "Owner":
        return cls(_this_host(), os.getpid(), lease, secrets.token_hex(4))

    @classmethod
    def parse(cls, name: str) -> "Owner":
        try:
            host, pid, lease, token = name.split(":")
            return cls(host, int(pid), float(lease), token)
        except ValueError:  # some other program's name for itself
            return cls("", 0, DEFAULT_LEASE, name)

    def known_dead(self) -> bool:
        """Whether it ran on this host and its process has gone. False where that cannot be told."""
        if self.host != _this_host() or self.pid <= 0 or sys.platform == "win32":
            return False
        try:
            os.kill(self.pid, 0)
        except ProcessLookupError:
            return True
        except (OSError, OverflowError):
            return False
        try:
            return Path(f"/proc/{self.pid}/stat").read_bytes().rpartition(b")")[2].split()[0] == b"Z"
        except (OSError, IndexError):
            return False


@cache
def _this_host() -> str:
    """Equal only where process ids mean the same: containers can share a host name, and not those."""
    try:
        boot = Path("/proc/sys/kernel/random/boot_id").read_text(encoding="ascii")
        place = [boot, str(Path("/proc/self/ns/pid").readlink())]
    except OSError:
        place = [str(uuid.getnode())]
    return content_hash([socket.gethostname(), *place])[:16]
