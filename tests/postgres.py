"""A real PostgreSQL server in a temporary folder, on loopback."""

import itertools
import os
import shutil
import socket
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

import psycopg

from tests.servers.support import wait_until
from tests.support import unavailable

PASSWORD = "s3cret-of-the-test"


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


class Postgres:
    def __init__(self):
        initdb = shutil.which("initdb") or max(Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=None)
        if not initdb:
            unavailable("PostgreSQL's initdb is missing: run .ci/setup/databases.sh")
        self._programs = Path(initdb).resolve().parent
        self._user = "nobody" if os.geteuid() == 0 else None  # PostgreSQL refuses to run as root
        self._folder = Path(tempfile.mkdtemp(prefix="sop-mcp-pg-"))
        self._numbers = itertools.count()
        self.port = free_port()
        (self._folder / "password").write_text(PASSWORD, encoding="utf-8")
        if self._user:
            shutil.chown(self._folder, self._user)
        login = ["--username=sop", "--pwfile=password", "--auth=scram-sha-256"]
        self._run("initdb", "data", *login, "--encoding=UTF8", "--no-locale", "--no-sync")
        self.start()

    def _run(self, program, *arguments):
        command = [self._programs / program, *arguments]
        done = subprocess.run(command, cwd=self._folder, user=self._user, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr

    def start(self):
        options = f"-p {self.port} -c listen_addresses=127.0.0.1 -c unix_socket_directories=''"
        self._run("pg_ctl", "start", "-D", "data", "-w", "-l", "log", "-o", options)

    def crash(self):
        """Stop with no checkpoint, so that the next start has to recover."""
        self._run("pg_ctl", "stop", "-D", "data", "-w", "-m", "immediate")

    def url(self, database):
        return f"postgresql://sop:{PASSWORD}@127.0.0.1:{self.port}/{database}"

    def new_database(self, settings=""):
        name = f"test{next(self._numbers)}"
        with psycopg.connect(self.url("postgres"), autocommit=True) as db:
            db.execute(f"CREATE DATABASE {name} {settings}")
        return self.url(name)

    @contextmanager
    def pooled(self, url):
        """The same database through PgBouncer, which gives each transaction another of its sessions."""
        program = shutil.which("pgbouncer") or shutil.which("pgbouncer", path="/usr/sbin")
        if not program:
            unavailable("PgBouncer is missing: run .ci/setup/databases.sh")
        port = free_port()
        (self._folder / "pooler.ini").write_text(
            f"[databases]\n* = host=127.0.0.1 port={self.port} user=sop password={PASSWORD}\n"
            f"[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\n"
            "auth_type = any\npool_mode = transaction\ndefault_pool_size = 2\nserver_round_robin = 1\n",
            encoding="utf-8",
        )

        def listens():
            with socket.socket() as probe:
                return probe.connect_ex(("127.0.0.1", port)) == 0

        with subprocess.Popen([program, "-q", "pooler.ini"], cwd=self._folder, user=self._user) as pooler:
            try:
                wait_until(listens, 30)
                yield url.replace(f":{self.port}/", f":{port}/")
            finally:
                pooler.kill()

    def remove(self):
        if (self._folder / "data" / "postmaster.pid").exists():
            self.crash()
        shutil.rmtree(self._folder)
