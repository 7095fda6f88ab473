#!/usr/bin/env python3
"""20 upgrades in a row under wrk and h2load, with a WebSocket and a stream open; then the pause at a million keys.

No request may fail, and a limit of 100,000 must admit exactly that, in memory, with the state file and on Redis.
"""
import contextlib
import os
import re
import signal
import socket
import socketserver
import subprocess
import sys
import threading
import time
import urllib.request
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor

import harness
import redis_harness

UPGRADES, LIMIT, MANY_KEYS = 20, 100_000, 1_000_000
ORIGIN = 'server { listen 127.0.0.1:PORT; location / { return 200 "ok"; } location /count { stub_status; } }'
RULES = """workers: 2
log: {{level: info}}
servers:
  - {{name: long, upstream: "http://127.0.0.1:{long}", match: {{path: /long/*}}}}
  - {{name: api, upstream: "{api}"}}
limits:
  - {{name: all, per: global, rate: {limit}/hour, except: {{path: /long/*}}}}
  - {{name: open, per: global, concurrent: 2, match: {{path: /long/*}}}}
"""
# Slow enough for the quota to last through the upgrades. Any status but 200 and 429 is printed.
PACED = """function delay() return 3 end
function response(status) if status ~= 200 and status ~= 429 then io.stderr:write(status, "\\n") os.exit(1) end end"""


class LongReplies(socketserver.BaseRequestHandler):
    """Sends a byte every 10 ms, as a WebSocket or as a stream."""

    def handle(self) -> None:
        switches = b"websocket" in self.request.recv(4096)
        self.request.sendall(b"HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n\r\n"
                             if switches else b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n")
        with contextlib.suppress(OSError):
            while True:
                self.request.sendall(b"\x81\x01x" if switches else b"1\r\nx\r\n")
                time.sleep(0.01)


@contextlib.contextmanager
def long_request(port: int, headers: bytes = b"") -> Iterator[socket.socket]:
    with socket.create_connection(("127.0.0.1", port), 10) as connection:
        connection.sendall(b"GET /long/1 HTTP/1.1\r\nHost: a\r\n" + headers + b"\r\n")
        yield connection


def still_flows(connection: socket.socket) -> bool:
    return all(connection.recv(1 << 20) for _ in range(5))


def upgrade(gateway: harness.Server, pid: int) -> tuple[int, int]:
    """The new process, and the pause in milliseconds."""
    def takeovers() -> list[tuple[str, str]]:
        return re.findall(r"process (\d+) has taken over, after a pause of (\d+) ms", gateway.log.read_text())

    before = len(takeovers())
    os.kill(pid, signal.SIGUSR2)
    harness.wait_until(lambda: len(takeovers()) > before, "an upgrade")
    return int(takeovers()[-1][0]), int(takeovers()[-1][1])


def load_over_http2(url: str, done: threading.Event) -> Counter[str]:
    """h2load does not reconnect after a GOAWAY, and calls what it then never sent failed. So this counts those sent."""
    statuses: Counter[str] = Counter()
    with harness.scratch() as folder:
        while not done.is_set():
            (folder / "log").unlink(missing_ok=True)
            subprocess.run(["h2load", "-n800", "-c4", "-m4", "--rps=500", f"--log-file={folder}/log", url], check=True,
                           capture_output=True)
            rows = map(str.split, (folder / "log").read_text().splitlines())
            statuses.update(status for sent_at, status, _ in rows if sent_at != "0")
    return statuses


def run_upgrades(name: str, store: str, long_port: int) -> bool:
    with (harness.nginx(ORIGIN, None) as origin, ThreadPoolExecutor() as pool,
          harness.gateway(RULES.format(long=long_port, api=origin.url, limit=LIMIT) + store, None) as gateway,
          long_request(gateway.port, b"Connection: Upgrade\r\nUpgrade: websocket\r\n") as websocket,
          long_request(gateway.port) as stream):
        readings = 0

        def served() -> int:
            nonlocal readings
            readings += 1
            with urllib.request.urlopen(f"{origin.url}/count") as reply:
                return int(reply.read().split()[9]) - readings

        def load_over_http1() -> list[harness.Load]:
            runs = []
            while not done.is_set():
                runs.append(harness.wrk(gateway.url, 3, 32, script=PACED, core=None))
            return runs

        done = threading.Event()
        http1, http2 = pool.submit(load_over_http1), pool.submit(load_over_http2, gateway.url, done)
        pid, pauses = gateway.process.pid, []
        try:
            for number in range(1, UPGRADES + 1):
                harness.wait_until(lambda: served() >= number * LIMIT // (UPGRADES + 4), "the load")
                pid, pause = upgrade(gateway, pid)
                pauses.append(pause)
            at_last_upgrade = served()
            harness.wait_until(lambda: served() >= LIMIT, "the limit")
            time.sleep(0.5)
        finally:
            done.set()
        errors, statuses = sum(run.socket_errors for run in http1.result()), http2.result()
        failed = sum(count for status, count in statuses.items() if status not in ("200", "429"))
        with long_request(gateway.port) as third:
            keeps_slots = b" 429 " in third.recv(99)
        flows, admitted = still_flows(websocket) and still_flows(stream), served()
        print(f"{name}: admitted {admitted:,} ({at_last_upgrade:,} by the last upgrade); failed: {errors} of wrk's "
              f"{sum(run.requests for run in http1.result()):,}, {failed} of h2load's {statuses.total():,}; long "
              f"requests flow: {flows}, keep their slots: {keeps_slots}; longest pause {max(pauses)} ms", flush=True)
        return admitted == LIMIT and not errors and not failed and flows and keeps_slots


def measure_pause() -> None:
    rules = ("listen: {address: '127.0.0.1:PORT', mode: decide}\nworkers: 1\n"
             "limits: [{name: pages, per: path, rate: 100/hour}]")
    with harness.gateway(rules, None) as gateway, harness.scratch() as folder:
        (folder / "urls").write_text("".join(f"{gateway.url}/{page}\n" for page in range(MANY_KEYS)))
        subprocess.run(["h2load", "--h1", f"-n{MANY_KEYS}", "-m100", "-i", folder / "urls"], check=True,
                       capture_output=True)
        print(f"with {MANY_KEYS:,} keys the pause is {upgrade(gateway, gateway.process.pid)[1]} ms")


def main() -> int:
    socketserver.ThreadingTCPServer.daemon_threads = True
    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), LongReplies) as long, redis_harness.redis(None) as redis:
        threading.Thread(target=long.serve_forever, daemon=True).start()
        stores = {"memory": "", "file": "store: {file: state}", "redis": redis_harness.shared_store(redis)}
        wanted = sys.argv[1:] or [*stores, "pause"]
        results = [run_upgrades(name, stores[name], long.server_address[1]) for name in stores if name in wanted]
        if "pause" in wanted:
            measure_pause()
        long.shutdown()
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
