"""What the benchmarks of accounts share: a database of either kind, filled directly, and calls to a gateway."""
import contextlib
import hashlib
import http.client
import json
import signal
import sqlite3
import subprocess
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import harness
import redis_harness

KINDS = ("sqlite", "postgres")


class Database:
    """It commits to the disk, as in production."""

    def __init__(self, kind: str, folder: Path) -> None:
        self.is_sqlite = kind == "sqlite"
        self.folder = folder
        self.port = harness.free_port()
        self.location = f"{folder}/db" if self.is_sqlite else f"postgres://headgate@127.0.0.1:{self.port}/postgres"
        self.server: subprocess.Popen[bytes] | None = None

    def start(self) -> None:
        if self.is_sqlite:
            return
        command = ["env", "FSYNC=on", f"{harness.ROOT}/tests/support/postgres", str(self.folder), str(self.port)]
        self.server = subprocess.Popen(command, stderr=subprocess.DEVNULL)
        ask = [harness.program("pg_isready"), "--quiet", "--dbname", self.location]
        harness.wait_until(lambda: subprocess.run(ask, check=False).returncode == 0, "PostgreSQL", 120)

    def crash(self) -> None:
        if self.server:
            self.server.send_signal(signal.SIGQUIT)
            self.server.wait()

    def execute(self, sql: str, rows: str = "") -> None:
        if self.is_sqlite:
            with contextlib.closing(sqlite3.connect(self.location)) as connection:
                connection.executescript("PRAGMA cache_size = -500000;" + sql)
        else:
            subprocess.run([harness.program("psql"), "-qc", sql, self.location], input=rows, text=True, check=True)

    def insert(self, table: str, rows: list[tuple[str | int, ...]]) -> None:
        if not self.is_sqlite:
            return self.execute(f"COPY {table} FROM STDIN", "".join("\t".join(map(str, row)) + "\n" for row in rows))
        with contextlib.closing(sqlite3.connect(self.location)) as connection, connection:
            connection.execute("PRAGMA cache_size = -500000")
            connection.executemany(f"INSERT INTO {table} VALUES ({', '.join('?' * len(rows[0]))})", rows)

    def settle(self) -> None:
        """Lets PostgreSQL finish the work that a bulk load leaves, which tables that grew slowly do not have."""
        if not self.is_sqlite:
            self.execute("VACUUM ANALYZE")
            self.execute("CHECKPOINT")

    def add_keys(self, numbers: Iterable[int]) -> None:
        """The keys key-N, each with a user, a plan and a field."""
        def id_of(number: int) -> str:
            return "sha256:" + hashlib.sha256(f"key-{number}".encode()).hexdigest()[:24]

        self.insert("headgate_keys", [(id_of(n), f"customer-{n}", "pro", f"team=team-{n % 1000}", 0, 1, 0, n + 1)
                                      for n in numbers])
        self.execute("UPDATE headgate_meta SET revision = (SELECT max(revision) FROM headgate_keys)")


@contextlib.contextmanager
def database(kind: str) -> Iterator[Database]:
    """With its tables, which a gateway makes."""
    with harness.scratch() as folder:
        made = Database(kind, folder)
        made.start()
        try:
            with redis_harness.node(rules(made, f"http://127.0.0.1:{harness.free_port()}"), None) as node:
                harness.wait_until(lambda: "listening on" in node.server.log.read_text(), "the tables")
            yield made
        finally:
            made.crash()


def rules(made: Database, upstream: str) -> str:
    return f"""upstream: {upstream}
workers: 1
database: {made.location}
clients: {{user: "header:X-API-Key", managed_keys: true}}
limits: [{{name: calls, per: user, missing: reject, rate: {{default: 1/month, pro: 1000M/month}}, usage: true}}]
"""


def ask(port: int, method: str, target: str, body: Any = None, key: str = "") -> tuple[int, bytes]:
    with contextlib.closing(http.client.HTTPConnection("127.0.0.1", port, timeout=120)) as connection:
        connection.request(method, target, body and json.dumps(body), {"X-API-Key": key})
        reply = connection.getresponse()
        return reply.status, reply.read()


def admin(node: redis_harness.Node, method: str, target: str, body: Any = None) -> Any:
    status, text = ask(node.admin_port, method, target, body)
    if status >= 300:
        raise SystemExit(f"{method} {target} gave {status}: {text.decode()}")
    return json.loads(text)


def status_for(node: redis_harness.Node, key: str) -> int:
    return ask(node.server.port, "GET", "/", key=key)[0]
