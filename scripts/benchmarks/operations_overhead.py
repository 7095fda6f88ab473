#!/usr/bin/env python3
"""CPU per request with the state file, metrics and top lists on, against having them off. The target is 1.10x."""
import sys
import threading
import urllib.request

import harness

LIMITS = """
clients: {user: "header:X-API-Key"}
limits:
  - {name: addresses, per: ip, rate: 100000000/second}
  - {name: users, per: user, rate: 100000/minute}
  - {name: capacity, per: server, rate: 100000000/second, algorithm: token_bucket}
"""


def watch(admin_port: int, stop: threading.Event) -> None:
    """Each second asks what an open dashboard and a scraper do."""
    while not stop.wait(1):
        for route in ("metrics", "v1/status", "v1/limits", "v1/limits/users/top"):
            with urllib.request.urlopen(f"http://127.0.0.1:{admin_port}/{route}") as reply:
                reply.read()


def load(server: harness.Server) -> harness.Load:
    return harness.wrk(server.url, seconds=2, script=harness.many_users())


def main() -> int:
    admin_port = harness.free_port()
    with harness.origin() as origin:
        rules = f"upstream: {origin.url}\nworkers: 1{LIMITS}"
        with (harness.gateway(rules) as off,
              harness.gateway(rules + "admin: 127.0.0.1:0") as counting,
              harness.gateway(rules + f"admin: 127.0.0.1:{admin_port}\nstore: {{file: state}}") as everything):
            stop = threading.Event()
            threading.Thread(target=watch, args=(admin_port, stop), daemon=True).start()
            servers = {"all off": off, "metrics and top lists": counting, "and the state file": everything}
            ratios = harness.compare_cpu(servers, load, rounds=11)
            stop.set()
    return 0 if ratios["and the state file"] <= 1.1 else 1


if __name__ == "__main__":
    sys.exit(main())
