#!/usr/bin/env python3
"""Three gateways on PostgreSQL: how soon a key spreads, and usage against the upstream's own count through faults."""
import contextlib
import http.server
import os
import random
import signal
import sys
import threading
import time
from collections.abc import Iterator

import accounts_harness as accounts
import harness
import redis_harness
from redis_harness import Node

AWAY_SECONDS = 60


class Upstream(http.server.BaseHTTPRequestHandler):
    """Notes when it served each key."""
    protocol_version = "HTTP/1.1"
    served: dict[str, list[float]] = {}

    def do_GET(self) -> None:
        self.served.setdefault(self.headers["X-API-Key"], []).append(time.monotonic())
        self.wfile.write(b"HTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\n")


@contextlib.contextmanager
def traffic(nodes: list[Node], key: str) -> Iterator[None]:
    """To whichever nodes the list holds at the time. One that is stopping may refuse the connection."""
    done = threading.Event()

    def send(position: int) -> None:
        while not done.wait(0.005):
            with contextlib.suppress(OSError):
                accounts.status_for(nodes[position], key)

    senders = [threading.Thread(target=send, args=(position,)) for position in range(len(nodes))]
    for sender in senders:
        sender.start()
    try:
        yield
    finally:
        done.set()
        for sender in senders:
            sender.join()


def spread_time(nodes: list[Node], key: str, status: int) -> float:
    began = time.monotonic()
    if accounts.status_for(nodes[0], key) != status:
        raise SystemExit("a change did not hold at once on the node that took it")
    harness.wait_until(lambda: all(accounts.status_for(node, key) == status for node in nodes[1:]), "the change")
    return time.monotonic() - began


def new_key(nodes: list[Node], user: str) -> tuple[str, float]:
    key = accounts.admin(nodes[0], "POST", "/v1/keys", {"user": user, "plan": "pro"})["key"]
    return key, spread_time(nodes, key, 200)


def recorded(node: Node, user: str) -> int:
    # The other nodes write within this time.
    time.sleep(2)
    return sum(item["units"] for item in accounts.admin(node, "GET", f"/v1/limits/calls/usage?user={user}")["items"])


def slowest_change(nodes: list[Node]) -> float:
    times = []
    for turn in range(20):
        key, seconds = new_key(nodes, f"brief-{turn}")
        accounts.admin(nodes[0], "DELETE", f"/v1/keys/{key}")
        times += [seconds, spread_time(nodes, key, 401)]
    return max(times)


def upgrade(node: Node) -> None:
    old = accounts.admin(node, "GET", "/v1/status")["pid"]
    os.kill(old, signal.SIGUSR2)
    node.server.process.wait(60)
    if accounts.admin(node, "GET", "/v1/status")["pid"] == old:
        raise SystemExit("the upgrade did not happen")


def main() -> int:
    upstream = http.server.ThreadingHTTPServer(("127.0.0.1", 0), Upstream)
    threading.Thread(target=upstream.serve_forever, daemon=True).start()
    with accounts.database("postgres") as database, redis_harness.redis(None) as redis, contextlib.ExitStack() as stack:
        rules = accounts.rules(database, f"http://127.0.0.1:{upstream.server_port}") + redis_harness.shared_store(redis)

        def start() -> Node:
            return stack.enter_context(redis_harness.node(rules, None))

        nodes = [start() for _ in range(3)]
        slowest = slowest_change(nodes)
        print(f"20 keys made and revoked: every node knew within {slowest:.2f} s")

        key, _ = new_key(nodes, "steady")
        with traffic(nodes, key):
            for node in nodes:
                time.sleep(1)
                accounts.admin(node, "POST", "/v1/reload")
            upgrade(nodes[1])
            nodes[2].server.process.terminate()
            nodes[2].server.process.wait(60)
            nodes[2] = start()
            database.crash()
            time.sleep(AWAY_SECONDS)
            database.start()
        served, counted = len(Upstream.served[key]), recorded(nodes[0], "steady")
        print(f"reloads, an upgrade, a stop and {AWAY_SECONDS} s without the database: {counted} of {served} recorded")

        losses = []
        for turn in range(5):
            key, _ = new_key(nodes, f"killed-{turn}")
            with traffic(nodes[2:], key):
                time.sleep(1 + random.random())
                nodes[2].server.process.kill()
                killed = time.monotonic()
            kept = recorded(nodes[0], f"killed-{turn}")
            if kept > len(Upstream.served[key]):
                raise SystemExit("usage was counted twice")
            losses.append(killed - min(Upstream.served[key][kept:], default=killed))
            nodes[2] = start()
        print(f"kill -9, five times: at most the last {max(losses):.2f} s were lost, and nothing was doubled")
    return 0 if slowest <= 2 and counted == served and max(losses) <= 1 else 1


if __name__ == "__main__":
    sys.exit(main())
