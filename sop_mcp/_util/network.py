"""Listening sockets for the HTTP commands."""

import errno
import ipaddress
import socket

from sop_mcp.errors import SopError


def is_loopback(host: str) -> bool:
    """Whether only this machine can reach the address. No name but `localhost` is trusted to be."""
    try:
        return ipaddress.ip_address(host.strip("[]")).is_loopback
    except ValueError:
        return host.lower() == "localhost"


def listen(host: str, port: int) -> socket.socket:
    """A listening socket; port 0 takes a free one. Clients can connect before the server runs."""
    address = host.strip("[]")
    try:
        listener = socket.create_server(
            (address, port), family=socket.AF_INET6 if ":" in address else socket.AF_INET, backlog=2048
        )
    except OSError as error:
        if error.errno == errno.EADDRINUSE:
            raise SopError(
                f"Port {port} on {host} is in use. Choose another with --port; 0 takes any free one."
            ) from error
        raise SopError(
            f"Cannot listen on {host}:{port}: {error.strerror}. Check --host and --port."
        ) from error
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def socket_url(listener: socket.socket) -> str:
    """The address at which this machine reaches the socket."""
    host, port = listener.getsockname()[:2]
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"
