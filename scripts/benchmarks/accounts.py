#!/usr/bin/env python3
"""A million managed keys, a month's export, and the CPU that accounts add to a request."""
import argparse
import calendar
import contextlib
import http.client
import statistics
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import accounts_harness as accounts
import harness
import redis_harness

MANY_KEYS = 1_000_000
BILLED_KEYS = 100_000
DAY = 86_400


def change_times(node: redis_harness.Node, number: int) -> tuple[float, float]:
    """Milliseconds to make a key, and to raise its user's limit."""
    began = time.monotonic()
    accounts.admin(node, "POST", "/v1/keys", {"user": f"new-{number}", "plan": "pro"})
    made = time.monotonic()
    accounts.admin(node, "PUT", f"/v1/limits/calls/override?user=new-{number}", {"rate": "5/month"})
    return 1000 * (made - began), 1000 * (time.monotonic() - made)


def keys(kind: str, upstream: str) -> bool:
    with accounts.database(kind) as few, accounts.database(kind) as many:
        few.add_keys(range(10))
        many.add_keys(range(MANY_KEYS))
        many.settle()
        began = time.monotonic()
        with redis_harness.node(accounts.rules(many, upstream), None) as large:
            harness.wait_until(lambda: accounts.status_for(large, f"key-{MANY_KEYS - 1}") == 200, "the keys")
            seconds = time.monotonic() - began
            with redis_harness.node(accounts.rules(few, upstream), None) as small:
                accounts.status_for(small, "key-0")
                each = (large.server.memory_bytes("VmHWM") - small.server.memory_bytes("VmHWM")) / MANY_KEYS
                turns = [(*change_times(small, turn), *change_times(large, turn)) for turn in range(200)]
    key_few, raise_few, key_many, raise_many = (statistics.median(turn[i] for turn in turns) for i in range(4))
    print(f"{kind}: a million keys are served {seconds:.2f} s after the start, in {each:.0f} B each")
    print(f"{kind}: a new key takes {key_many:.2f} ms, and {key_few:.2f} ms among ten keys")
    print(f"{kind}: an override takes {raise_many:.2f} ms, and {raise_few:.2f} ms among ten keys")
    return seconds <= 3 and each <= 150 and key_many <= 1.5 * key_few


def count_lines(port: int, target: str) -> tuple[int, float]:
    began = time.monotonic()
    with contextlib.closing(http.client.HTTPConnection("127.0.0.1", port, timeout=120)) as connection:
        connection.request("GET", target)
        reply = connection.getresponse()
        return sum(piece.count(b"\n") for piece in iter(lambda: reply.read(1 << 20), b"")), time.monotonic() - began


def request_time(node: redis_harness.Node) -> float:
    time.sleep(0.005)
    began = time.monotonic()
    if accounts.status_for(node, "key-0") != 200:
        raise SystemExit("a request failed")
    return 1000 * (time.monotonic() - began)


def describe_times(times: list[float]) -> str:
    return f"a request takes {statistics.median(times):.2f} ms, and at most {max(times):.1f} ms"


def export(kind: str, upstream: str) -> bool:
    """Each key has usage on every day of last month."""
    now = time.gmtime()
    month = (now.tm_year - 1970) * 12 + now.tm_mon - 2
    start, end = (calendar.timegm((1970 + m // 12, m % 12 + 1, 1, 0, 0, 0)) for m in (month, month + 1))
    days = (end - start) // DAY
    with accounts.database(kind) as database, ThreadPoolExecutor() as pool:
        database.add_keys([0])
        # Day by day, so that one key's rows lie as far apart as they would in use.
        database.execute(f"""
            WITH RECURSIVE n(i) AS (SELECT 0 UNION ALL SELECT i + 1 FROM n WHERE i < {BILLED_KEYS * days - 1})
            INSERT INTO headgate_usage SELECT 'calls count', {DAY}, {month}, 'user=customer-' || (i % {BILLED_KEYS}),
                {start} + i / {BILLED_KEYS} * {DAY}, i % 1000, i % 7, i % 1000 FROM n""")
        database.settle()
        with redis_harness.node(accounts.rules(database, upstream), None) as node:
            print(f"{kind}: at rest {describe_times([request_time(node) for _ in range(300)])}")
            at_rest = node.server.memory_bytes("VmHWM")
            seconds = {}
            for by, rows in (("total", BILLED_KEYS), ("day", BILLED_KEYS * days)):
                target = f"/v1/limits/calls/usage?format=csv&by={by}&from={start}&to={end}"
                running = pool.submit(count_lines, node.admin_port, target)
                times = [request_time(node) for _ in iter(running.done, True)]
                lines, seconds[by] = running.result()
                if lines != rows + 1:
                    raise SystemExit(f"the export has {lines} lines, for {rows} rows")
                grown = (node.server.memory_bytes("VmHWM") - at_rest) / 1e6
                print(f"{kind}: by={by}, {rows} rows in {seconds[by]:.2f} s, {grown:.0f} MB; {describe_times(times)}")
    return seconds["total"] <= 5


def cpu(kind: str, upstream: str) -> bool:
    """10,000 keys in turn, over all threads. The median leaves out the summing of batches, which runs every 30 s."""
    with accounts.database(kind) as database:
        database.add_keys(range(10_000))
        plain = (f"upstream: {upstream}\nworkers: 1\nclients: {{user: 'header:X-API-Key'}}\n"
                 "limits: [{name: calls, per: user, rate: 1000M/month}]\nadmin: 127.0.0.1:0")
        with (harness.gateway(plain) as off,
              harness.gateway(accounts.rules(database, upstream) + "admin: 127.0.0.1:0") as on):
            def load(server: harness.Server) -> harness.Load:
                run = harness.wrk(server.url, seconds=2, script=harness.many_users())
                # So that writing the last usage is counted too.
                time.sleep(0.45)
                return run

            name = f"with accounts, {kind}"
            return harness.compare_cpu({"without": off, name: on}, load, rounds=11)[name] <= 1.05


def main() -> int:
    parts = {"keys": keys, "export": export, "cpu": cpu}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", nargs="?", choices=parts)
    parser.add_argument("--database", choices=accounts.KINDS)
    chosen = parser.parse_args()
    with harness.origin() as origin:
        met = [part(kind, origin.url) for name, part in parts.items() if chosen.part in (None, name)
               for kind in accounts.KINDS if chosen.database in (None, kind)]
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())
