"""`sop-mcp grader`."""

import json
import os
import secrets
import socket
import sys
from pathlib import Path

import click

from sop_mcp._util.network import is_loopback, listen, socket_url
from sop_mcp.cli.options import bundles_option, db_option
from sop_mcp.errors import SopError
from sop_mcp.store import open_store


@click.command("grader")
@click.option("--host", default="127.0.0.1", show_default=True, help="The address to listen on.")
@click.option("--port", type=click.IntRange(0, 65535), default=8751, show_default=True, help="0 takes any.")
@click.option(
    "--token",
    envvar="SOP_MCP_GRADER_TOKEN",
    show_envvar=True,
    help="By default one is generated and printed. Never use the token that agents have.",
)
@click.option("--allowed-host", multiple=True, metavar="NAME", help="Another name that browsers use for it.")
@click.option(
    "--max-upload",
    type=click.IntRange(1),
    default=100_000_000,
    show_default=True,
    metavar="BYTES",
    help="The largest trace file that the API grades.",
)
@bundles_option
@db_option
def command(
    host: str,
    port: int,
    token: str | None,
    allowed_host: tuple[str, ...],
    max_upload: int,
    bundles: tuple[Path, ...],
    db: str | None,
) -> None:
    """Browse runs in web pages or through a JSON API.

    The grader knows the answers, so it always needs its token.
    """
    if token is not None and not (token and token.isascii() and token.isprintable() and " " not in token):
        raise SopError("--token takes printable ASCII characters without spaces, at least one.")
    if token and token == os.environ.get("SOP_MCP_TOKEN"):
        raise SopError(
            "The grader's token is the one in SOP_MCP_TOKEN, which agents have, and it would open the "
            "answers to them. Choose another, or give none and one is generated."
        )
    from sop_grader.service.app import grader_app, serve  # slow to import, and --help need not wait

    generated = {} if token else {"token": secrets.token_urlsafe(24)}
    code = secrets.token_urlsafe(16)
    hosts = [host.strip("[]"), *([] if is_loopback(host) else [socket.gethostname()]), *allowed_host]
    with open_store(db, create=db is None) as store, listen(host, port) as listener:
        app = grader_app(
            store,
            token=token or generated["token"],
            code=code,
            max_upload=max_upload,
            bundles=bundles,
            hosts=hosts,
        )
        url = socket_url(listener)
        link = f"{url}/login?code={code}"
        click.echo(f"Grading the runs in {store.name} at {url}. Ctrl-C stops the grader.", err=True)
        if not is_loopback(host):
            click.echo("Other machines can reach it, and HTTP is not encrypted: put it behind TLS.", err=True)
        # Secrets go to stdout only, since stderr is the log.
        if sys.stdout.isatty():
            click.echo(f"  Open (works once): {link}")
            if generated:
                click.echo(f"  Token:             {generated['token']}")
        else:
            click.echo(json.dumps({"url": url, "link": link, **generated}))
        serve(app, listener)
