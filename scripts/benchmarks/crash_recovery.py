#!/usr/bin/env python3
"""Kills a gateway under load with SIGKILL, again and again, and measures how much each restart has forgotten.

The promise is at most the last second. The argument is how many kills (100).
"""
import http.client
import random
import subprocess
import sys
import time
from pathlib import Path

import harness

RULES = """
store: {file: state}
clients: {user: "header:X-API-Key"}
limits:
  - {name: users, per: user, rate: 1000000000/30d, algorithm: sliding_window}
  - {name: recent, per: user, rate: 1000000000/minute, advertise: false}
"""


class Witness:
    """A client of its own, which notes when each of its requests was admitted."""

    def __init__(self) -> None:
        self.admitted_at: list[float] = []

    def spend(self, port: int, seconds: float) -> None:
        connection = http.client.HTTPConnection("127.0.0.1", port)
        until = time.monotonic() + seconds
        while time.monotonic() < until:
            self.ask(connection)
            self.admitted_at.append(time.monotonic())

    def seconds_lost(self, port: int, killed_at: float) -> float:
        remembered = self.ask(http.client.HTTPConnection("127.0.0.1", port)) - 1
        if remembered > len(self.admitted_at):
            raise SystemExit("the gateway remembers more than was spent")
        lost = killed_at - self.admitted_at[remembered] if remembered < len(self.admitted_at) else 0
        self.admitted_at[remembered:] = [time.monotonic()]
        return lost

    @staticmethod
    def ask(connection: http.client.HTTPConnection) -> int:
        """How many the gateway has counted, this one included."""
        connection.request("GET", "/", headers={"X-API-Key": "witness"})
        reply = connection.getresponse()
        reply.read()
        return int(reply.headers["X-RateLimit-Limit"]) - int(reply.headers["X-RateLimit-Remaining"])


def load_until_killed(gateway: harness.Server, witness: Witness, script: Path) -> float:
    command = [harness.program("wrk"), "-t1", "-c32", "-d10s", "-s", str(script), gateway.url]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as load:
        try:
            # Half of the runs outlast a second, since only those can break the promise.
            witness.spend(gateway.port, random.uniform(0.05, 2))
            gateway.process.kill()
            return time.monotonic()
        finally:
            load.kill()


def main() -> int:
    kills = int(sys.argv[1]) if len(sys.argv) > 1 else 100
    witness, killed_at, losses, in_compaction = Witness(), 0.0, [], 0
    with harness.origin() as origin, harness.scratch() as folder:
        (folder / "load.lua").write_text(harness.many_users(20_000))
        for run in range(kills + 1):
            with harness.gateway(f"upstream: {origin.url}{RULES}", None, folder / "headgate.yaml") as gateway:
                losses.append(witness.seconds_lost(gateway.port, killed_at))
                if run < kills:
                    killed_at = load_until_killed(gateway, witness, folder / "load.lua")
            in_compaction += (folder / "state.new").exists()
        damaged = len(list(folder.glob("state.damaged*")))
    print(f"{kills} kills, {in_compaction} of them during compaction: at most {max(losses):.2f} s lost, "
          f"{damaged} damaged files")
    return 0 if max(losses) <= 1 and damaged == 0 else 1


if __name__ == "__main__":
    sys.exit(main())
