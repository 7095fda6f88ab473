#!/usr/bin/env python3
"""Puts a gateway through rough traffic, failures and reloads, then looks for leaks and exceeded limits."""
import argparse
import asyncio
import collections
import contextlib
import json
import os
import random
import signal
import socket
import struct
import subprocess
import sys
import time
import urllib.request
from pathlib import Path

import harness
import redis_harness

QUOTA, AT_ONCE, SLOTS = 300, 4, 500
RULES = """
workers: 2
upstream: [http://127.0.0.1:{steady}, http://127.0.0.1:{flaky}]
timeouts: {{header: 1s, upstream: 1s, stall: 1s}}
store: {{redis: "redis://127.0.0.1:{redis}"}}
log: {{access: /dev/null}}
clients: {{user: "header:X-API-Key"}}
limits:
  - {{name: shared-quota, per: global, rate: {quota}/day, match: {{path: /shared}}}}
  - {{name: own-quota, per: global, rate: {quota}/day, match: {{path: /own}}, sync: local}}
  - {{name: queue, per: global, concurrent: {at_once}, queue: 8, wait: 300ms, match: {{path: /held}}, sync: local}}
  - {{name: shared-slots, per: global, concurrent: {slots}}}
  - {{name: own-slots, per: global, concurrent: {slots}, sync: local}}
  - {{name: users, per: user, rate: 20/second, algorithm: leaky_bucket, sync: local}}
"""
PATHS = ["/ok"] * 8 + ["/shared", "/own", "/held", "/held", "/large", "/dies", "/hangs"]
MANNERS = ["patient"] * 6 + ["leaves", "resets", "drips", "never reads", "garbles"]


class Upstream:
    """Misbehaves as the path tells it to, and counts what reaches it."""

    def __init__(self) -> None:
        self.requests: collections.defaultdict[str, set[bytes]] = collections.defaultdict(set)
        self.held: set[asyncio.StreamReader] = set()
        self.most_held = 0
        self.connections: set[asyncio.StreamWriter] = set()

    async def serve(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self.connections.add(writer)
        with contextlib.suppress(OSError, asyncio.IncompleteReadError), contextlib.closing(writer):
            while await self.answer(reader, writer):
                await writer.drain()
        self.connections.discard(writer)

    async def answer(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> bool:
        target = (await reader.readuntil(b"\r\n\r\n")).split(b" ")[1]
        path = target.partition(b"?")[0].decode()
        if path in ("/shared", "/own"):
            self.requests[path].add(target)
        await reader.readexactly(4)
        if path == "/hangs":
            await reader.read()
        if target.startswith(b"/held?patient"):
            self.held.add(reader)
            await asyncio.sleep(0.02)
            self.most_held = max(self.most_held, sum(not (one.at_eof() or one.exception()) for one in self.held))
            self.held.discard(reader)
        size = 8 << 20 if path == "/large" else 2
        writer.write(b"HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\n" % size + bytes(1 if path == "/dies" else size))
        return path not in ("/dies", "/hangs")

    def drop_connections(self) -> None:
        for writer in list(self.connections):
            writer.transport.abort()


async def visit(port: int, chance: random.Random) -> str:
    """One request by a client with manners chosen by chance. Returns its status, if it stayed for one."""
    manner = chance.choice(MANNERS)
    request = (f"PUT {chance.choice(PATHS)}?{manner[:7].replace(' ', '')}{chance.random()} HTTP/1.1\r\nHost: soak\r\n"
               f"X-API-Key: {chance.randrange(200)}\r\nConnection: close\r\nContent-Length: 4\r\n\r\nbody").encode()
    cut = chance.randrange(len(request))
    reader, writer = await asyncio.open_connection("127.0.0.1", port)
    with contextlib.suppress(OSError), contextlib.closing(writer):
        if manner == "drips":
            writer.write(request[:cut])
            await asyncio.sleep(chance.uniform(0, 1.3))
            request = request[cut:]
        writer.write(request[:cut] + b"\0" + request[cut:] if manner == "garbles" else request)
        if manner == "resets":
            writer.get_extra_info("socket").setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
        if manner in ("leaves", "resets", "never reads"):
            await asyncio.sleep(chance.uniform(0, 1.3 if manner == "never reads" else 0.03))
            return "left"
        status = (await reader.read(65536))[9:12].decode()
        while more := await reader.read(1 << 20):
            status = status or more[:3].decode()
        return status or "closed"
    return "closed"


async def make_trouble(gateway: harness.Server, redis: harness.Server, upstream: Upstream, flaky_port: int) -> None:
    while True:
        async with await asyncio.start_server(upstream.serve, "127.0.0.1", flaky_port):
            gateway.process.send_signal(signal.SIGHUP)
            await asyncio.sleep(2)
            redis.process.send_signal(signal.SIGSTOP)
            try:
                await asyncio.sleep(1)
            finally:
                redis.process.send_signal(signal.SIGCONT)
            gateway.process.send_signal(signal.SIGHUP)
            await asyncio.sleep(3)
        upstream.drop_connections()
        subprocess.run(["redis-cli", "-h", "127.0.0.1", "-p", str(redis.port), "client", "kill", "type", "normal"],
                       check=True, capture_output=True)
        await asyncio.sleep(1)


async def run_traffic(gateway: harness.Server, seconds: float, outcomes: collections.Counter[str]) -> None:
    end = time.monotonic() + seconds

    async def keep_visiting(chance: random.Random) -> None:
        while time.monotonic() < end:
            outcome = await visit(gateway.port, chance)
            outcomes[outcome] += 1

    await asyncio.gather(*(keep_visiting(random.Random(f"{client} {outcomes.total()}")) for client in range(100)))


def free_slots(node: redis_harness.Node, limit: str) -> int:
    with urllib.request.urlopen(f"http://127.0.0.1:{node.admin_port}/v1/limits/{limit}/key") as reply:
        return int(json.load(reply)["remaining"])


def open_sockets(gateway: harness.Server) -> int:
    links = (os.path.realpath(link) for link in Path(f"/proc/{gateway.process.pid}/fd").iterdir())
    return sum("socket:" in link for link in links)


async def soak(seconds: int, redis: harness.Server) -> dict[str, bool]:
    upstream, flaky_port = Upstream(), harness.free_port()
    outcomes: collections.Counter[str] = collections.Counter()
    steady = await asyncio.start_server(upstream.serve, "127.0.0.1", 0, backlog=1024)
    rules = RULES.format(steady=steady.sockets[0].getsockname()[1], flaky=flaky_port, redis=redis.port, quota=QUOTA,
                         at_once=AT_ONCE, slots=SLOTS)
    with redis_harness.node(rules, None) as node:
        gateway = node.server
        await asyncio.sleep(1)
        sockets_at_rest = open_sockets(gateway)
        trouble = asyncio.create_task(make_trouble(gateway, redis, upstream, flaky_port))
        await run_traffic(gateway, seconds / 2, outcomes)
        memory_half_way = gateway.memory_bytes()
        await run_traffic(gateway, seconds / 2, outcomes)
        memory = gateway.memory_bytes()
        trouble.cancel()
        await asyncio.sleep(3)
        upstream.drop_connections()
        await asyncio.sleep(1)
        print(f"{outcomes.total():,} requests: {dict(outcomes.most_common())}")
        # A slot whose release Redis never heard of comes free with its lease, after 30 s.
        harness.wait_until(lambda: free_slots(node, "shared-slots") == SLOTS, "the slots in Redis to come free", 45)
        passed = {path: len(targets) for path, targets in upstream.requests.items()}
        return {
            f"passed {passed}, of {QUOTA} each": max(passed.values()) <= QUOTA,
            f"at most {upstream.most_held} at once, of {AT_ONCE}": upstream.most_held <= AT_ONCE,
            "every slot is free": free_slots(node, "own-slots") == SLOTS and free_slots(node, "queue") == AT_ONCE,
            f"{open_sockets(gateway)} sockets, {sockets_at_rest} before": open_sockets(gateway) <= sockets_at_rest,
            f"{memory / 1e6:.1f} MB, {memory_half_way / 1e6:.1f} half way": memory <= memory_half_way * 1.1,
        }


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("seconds", nargs="?", type=int, default=60, choices=range(10, 3601), metavar="SECONDS")
    with redis_harness.redis(None) as redis:
        findings = asyncio.run(soak(parser.parse_args().seconds, redis))
    for finding, is_good in findings.items():
        print("ok    " if is_good else "FAILED", finding)
    return 0 if all(findings.values()) else 1


if __name__ == "__main__":
    sys.exit(main())
