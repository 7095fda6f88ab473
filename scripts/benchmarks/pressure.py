#!/usr/bin/env python3
"""Huge bodies, reloads under load, stalled connections and too few descriptors."""
import concurrent.futures
import contextlib
import http.client
import resource
import socket
import time
import urllib.request

import harness
import redis_harness

GIBIBYTE, BLOCK = 1 << 30, bytes(1 << 20)
STALLED = 10_000


def absorb_and_send_a_gibibyte(listener: socket.socket) -> None:
    with listener.accept()[0] as connection, connection.makefile("rb") as incoming:
        while incoming.readline() != b"\r\n":
            pass
        for _ in range(GIBIBYTE // len(BLOCK)):
            incoming.read(len(BLOCK))
        connection.sendall(b"HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\n" % GIBIBYTE)
        for _ in range(GIBIBYTE // len(BLOCK)):
            connection.sendall(BLOCK)


def huge_bodies() -> None:
    with (socket.create_server(("127.0.0.1", 0)) as listener, concurrent.futures.ThreadPoolExecutor() as pool,
          harness.gateway(f"upstream: http://127.0.0.1:{listener.getsockname()[1]}") as gateway):
        pool.submit(absorb_and_send_a_gibibyte, listener)
        time.sleep(0.2)
        before = gateway.memory_bytes()
        client = http.client.HTTPConnection("127.0.0.1", gateway.port)
        client.request("POST", "/", [BLOCK] * (GIBIBYTE // len(BLOCK)), {"Content-Length": str(GIBIBYTE)})
        reply = client.getresponse()
        received = sum(map(len, iter(lambda: reply.read(len(BLOCK)), b"")))
        growth = gateway.memory_bytes("VmHWM") - before
        print(f"1 GiB up, {received / GIBIBYTE:g} GiB down: peak memory {growth / 1e6:.1f} MB above {before / 1e6:.1f}")


def reloads(rules: str) -> None:
    with redis_harness.node(rules, None) as node, concurrent.futures.ThreadPoolExecutor() as pool:
        load = pool.submit(harness.wrk, node.server.url, 6)
        for _ in range(50):
            time.sleep(0.08)
            urllib.request.urlopen(f"http://127.0.0.1:{node.admin_port}/v1/reload", b"").close()
        run = load.result()
        print(f"50 reloads under wrk: {run.refused + run.socket_errors} of {run.requests:,} requests failed")


def stalled_connections(rules: str, descriptors: int | None) -> None:
    with harness.gateway(rules + "\ntimeouts: {header: 60s}") as gateway, contextlib.ExitStack() as held:
        time.sleep(0.2)
        if descriptors:
            resource.prlimit(gateway.process.pid, resource.RLIMIT_NOFILE, (descriptors, descriptors))
        for _ in range(STALLED):
            held.enter_context(socket.create_connection(("127.0.0.1", gateway.port))).sendall(b"GET / HTTP/1.1\r\nHo")
        time.sleep(0.5)
        before = gateway.cpu_seconds()
        time.sleep(2)
        calm = (gateway.cpu_seconds() - before) / 2
        run = harness.wrk(gateway.url, 2, connections=16)
        print(f"{STALLED:,} stalled connections, {descriptors or 'enough'} descriptors: {calm:.1%} of a core at rest, "
              f"{gateway.memory_bytes() / 1e6:.0f} MB; {run.refused + run.socket_errors} of {run.requests:,} ordinary "
              "requests failed")


def main() -> None:
    most = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
    huge_bodies()
    with harness.origin() as origin:
        rules = f"upstream: {origin.url}\nlimits: [{{name: all, per: ip, rate: 100000000/minute}}]"
        reloads(rules)
        stalled_connections(rules, None)
        stalled_connections(rules, 256)


if __name__ == "__main__":
    main()
