#!/usr/bin/env python3
"""Envoy's rate-limit call from h2load, in memory and on Redis, beside nginx sending a fixed reply over HTTP/2.

Each call has two descriptors. h2load sends one body only, so a relay on its core writes the next of 10,000 keys into
each call as it passes. nginx is measured twice through such a relay: with the same calls, and with plain GETs, which
cost it less and are the base of the ratios.
"""
import contextlib
import itertools
import json
import re
import selectors
import socket
import statistics
import subprocess
import sys
import urllib.request
from collections.abc import Iterator
from pathlib import Path

import harness
import redis_harness

KEYS, CALLS, ROUNDS, QUOTA = 10_000, 30_000, 7, 1_000_000_000
BLANK_KEY = "key-#####"
BASE = "nginx, GET"
METHOD = "/envoy.service.ratelimit.v3.RateLimitService/ShouldRateLimit"
NGINX = f'server {{ listen 127.0.0.1:PORT http2; default_type application/grpc; return 200 "{"x" * 64}"; }}'
RULES = f"""
listen: {{address: "127.0.0.1:PORT", mode: envoy}}
workers: 1
limits:
  - {{name: users, per: "descriptor:user", rate: {QUOTA}/hour, match: {{domain: edge}}}}
  - {{name: checkout, per: global, rate: {QUOTA}/hour, match: {{domain: edge, "descriptor:path": /checkout}}}}
"""


def field(number: int, content: bytes) -> bytes:
    """A protobuf string or message of under 128 bytes."""
    return bytes([number << 3 | 2, len(content)]) + content


def grpc_body() -> bytes:
    entries = [(b"user", BLANK_KEY.encode()), (b"path", b"/checkout")]
    message = field(1, b"edge") + b"".join(field(2, field(1, field(1, key) + field(2, text))) for key, text in entries)
    return b"\0" + len(message).to_bytes(4, "big") + message


def run_relay(port: int, server_port: int) -> None:
    """A key is as long as the blank that it fills, so the frames stay valid."""
    keys = itertools.cycle([f"key-{number:05}".encode() for number in range(KEYS)])
    selector = selectors.DefaultSelector()
    listener = socket.create_server(("127.0.0.1", port))
    selector.register(listener, selectors.EVENT_READ)
    ends: dict[int, tuple[socket.socket, socket.socket]] = {}
    while True:
        for ready, _ in selector.select():
            if ready.fileobj is listener:
                pair = listener.accept()[0], socket.create_connection(("127.0.0.1", server_port))
                for source, sink in pair, pair[::-1]:
                    source.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                    selector.register(source, selectors.EVENT_READ)
                    ends[source.fileno()] = source, sink
                break
            source, sink = ends[ready.fd]
            with contextlib.suppress(ConnectionError):
                if data := source.recv(1 << 16):
                    first, *rest = data.split(BLANK_KEY.encode())
                    sink.sendall(first + b"".join([next(keys) + part for part in rest]))
                    continue
            for end in source, sink:
                selector.unregister(end)
                end.close()
            break


@contextlib.contextmanager
def relay(server: harness.Server) -> Iterator[harness.Server]:
    port = harness.free_port()
    command = [sys.executable, "-B", __file__, "relay", str(port), str(server.port)]
    with harness.server(command, port, harness.LOAD_CORE) as running:
        yield running


def h2load(url: str, folder: Path, connections: int, streams: int, has_body: bool) -> tuple[harness.Load, float]:
    """Also returns the calls a second."""
    log = folder / "calls.log"
    log.unlink(missing_ok=True)
    command = ["h2load", f"-n{CALLS}", f"-c{connections}", f"-m{streams}", f"--log-file={log}", url + METHOD]
    if has_body:
        command += ["-d", str(folder / "call"), "-H", "content-type: application/grpc", "-H", "te: trailers"]
    output = subprocess.run(harness.pinned(harness.LOAD_CORE, command), check=True, capture_output=True, text=True)
    passed = int(re.findall(r"(\d+) 2xx", output.stdout)[0])
    times = sorted(int(line.split()[2]) / 1000 for line in log.read_text().splitlines())
    load = harness.Load(CALLS, CALLS - passed, median_ms=times[len(times) // 2], p99_ms=times[len(times) * 99 // 100])
    return load, float(re.findall(r"([\d.]+) req/s", output.stdout)[0])


def spent(gateway: harness.Server, key: str, value: str) -> int:
    call = {"domain": "edge", "descriptors": [{"entries": [{"key": key, "value": value}], "hitsAddend": 0}]}
    with urllib.request.urlopen(gateway.url + "/json", json.dumps(call).encode()) as reply:
        return QUOTA - int(json.load(reply)["statuses"][0]["limitRemaining"])


def compare(servers: dict[str, harness.Server], urls: dict[int, str], folder: Path, connections: int,
            streams: int) -> None:
    runs: dict[int, list[tuple[harness.Load, float]]] = {port: [] for port in urls}

    def load(server: harness.Server) -> harness.Load:
        runs[server.port].append(h2load(urls[server.port], folder, connections, streams, server is not servers[BASE]))
        return runs[server.port][-1][0]

    print(f"{connections} connections, {streams} calls at a time on each:")
    harness.compare_cpu(servers, load, ROUNDS)
    for name, server in servers.items():
        rate = statistics.median(rate for _, rate in runs[server.port][1:])
        p99 = statistics.median(run.p99_ms for run, _ in runs[server.port][1:])
        print(f"{name:24} {rate:7.0f} calls a second, p99 {p99:.2f} ms")


def main() -> None:
    shapes = (4, 16), (4, 4)
    with contextlib.ExitStack() as stack:
        folder = stack.enter_context(harness.scratch())
        (folder / "call").write_bytes(grpc_body())
        store = redis_harness.shared_store(stack.enter_context(redis_harness.redis()))
        gateways = {"headgate, memory": stack.enter_context(harness.gateway(RULES)),
                    "headgate, Redis": stack.enter_context(harness.gateway(RULES + store))}
        servers = {name: stack.enter_context(harness.nginx(NGINX, harness.MEASURED_CORE))
                   for name in (BASE, "nginx, the same calls")} | gateways
        urls = {server.port: stack.enter_context(relay(server)).url for server in servers.values()}
        for connections, streams in shapes:
            compare(servers, urls, folder, connections, streams)
        # A gRPC error is a 200 too, so ask the counters.
        for name, gateway in gateways.items():
            charged = spent(gateway, "path", "/checkout")
            if charged != len(shapes) * (ROUNDS + 1) * CALLS or not spent(gateway, "user", f"key-{KEYS - 1:05}"):
                raise SystemExit(f"{name} charged {charged} calls, or not every key")


if __name__ == "__main__":
    if sys.argv[1:2] == ["relay"]:
        run_relay(int(sys.argv[2]), int(sys.argv[3]))
    main()
