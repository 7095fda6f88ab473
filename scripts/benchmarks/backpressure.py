#!/usr/bin/env python3
"""Fair queues and `concurrent: auto`, before an upstream that serves 8 requests at a time at 20 ms each."""
import argparse
import asyncio
import contextlib
import json
import statistics
import sys
import urllib.request
from collections.abc import Callable, Iterator
from pathlib import Path

import harness
from slow_service import WORK_SECONDS, SlowService, between, client, now, run
from time_chart import Panel, draw

CAPACITY = 8
DROPPED_CAPACITY = 2
# The times of the `auto` run, in seconds.
DROP, RECOVERY, END = 10, 30, 45
ADAPTING = 10
Proxy = Callable[[int], contextlib.AbstractContextManager[harness.Server]]


def headgate(upstream: int, concurrent: str = str(CAPACITY),
             extra: str = "") -> contextlib.AbstractContextManager[harness.Server]:
    return harness.gateway(f"""upstream: http://127.0.0.1:{upstream}
workers: 2
clients: {{user: "header:X-API-Key"}}
limits: [{{name: slots, per: server, concurrent: {concurrent}, queue: 1000, wait: 30s, fair: user}}]
{extra}""", core=None)


@contextlib.contextmanager
def haproxy(upstream: int, tuning: str = "") -> Iterator[harness.Server]:
    port = harness.free_port()
    with harness.scratch() as folder:
        (folder / "haproxy.cfg").write_text(f"""listen bench
    mode http
    bind 127.0.0.1:{port}
    maxconn 1000
    timeout connect 30s
    timeout client 30s
    timeout server 30s
    {tuning}
    server slow 127.0.0.1:{upstream} maxconn {CAPACITY}
""")
        with harness.server(["haproxy", "-f", str(folder / "haproxy.cfg")], port) as running:
            yield running


def haproxy_with_priority(upstream: int) -> contextlib.AbstractContextManager[harness.Server]:
    return haproxy(upstream, "http-request set-priority-class int(-1) if { req.hdr(X-API-Key) light }")


def p99(values: list[float]) -> float:
    return statistics.quantiles(values, n=100, method="inclusive")[-1]


async def measure_fairness(name: str, proxy: Proxy, seconds: int) -> bool:
    """A client on 2 connections, first alone and then beside one on 200."""
    service = SlowService(CAPACITY)
    with proxy(await service.listen()) as server:
        async with client(server.port, "light", 2) as light:
            await asyncio.sleep(4)
            alone = between(light, now() - 3.5, now())
            async with client(server.port, "heavy", 200):
                await asyncio.sleep(1 + seconds)
                crowded = between(light, now() - seconds, now())
                busy = sum(between(service.work, now() - seconds, now())) / CAPACITY / seconds
    median, tail = statistics.median(crowded) / statistics.median(alone), p99(crowded) / p99(alone)
    print(f"{name:24} light client: median {statistics.median(crowded) * 1000:.1f} ms ({median:.2f}x alone), "
          f"p99 {p99(crowded) * 1000:.1f} ms ({tail:.2f}x); upstream {busy:.1%} busy")
    return median <= 1.2 and tail <= 2 and busy >= 0.95


def current_limit(admin_port: int) -> float:
    with urllib.request.urlopen(f"http://127.0.0.1:{admin_port}/v1/limits") as reply:
        return float(json.load(reply)["limits"][0]["slots"])


def capacity_at(time: float) -> int:
    return DROPPED_CAPACITY if DROP <= time < RECOVERY else CAPACITY


async def measure_auto(chart: Path | None) -> bool:
    """One client on 200 connections, while the capacity drops fourfold and comes back."""
    service = SlowService(CAPACITY)
    admin_port = harness.free_port()
    limits: list[tuple[float, float]] = []
    with headgate(await service.listen(), "auto", f"admin: 127.0.0.1:{admin_port}") as server:
        async with client(server.port, "heavy", 200):
            start = now()
            while now() - start < END:
                service.capacity = capacity_at(now() - start)
                limits.append((now() - start, await asyncio.to_thread(current_limit, admin_port)))
                await asyncio.sleep(0.1)

    def slowdown(begin: float, end: float) -> float:
        return statistics.mean(between(service.timings, start + begin, start + end)) / WORK_SECONDS

    def throughput(begin: float, end: float) -> float:
        return len(between(service.timings, start + begin, start + end)) / (end - begin)

    def meets_target(begin: float, end: float) -> bool:
        return slowdown(begin, end) < 2 and throughput(begin, end) >= 0.9 * capacity_at(begin) / WORK_SECONDS

    met = True
    for name, change, end in (("start", 0, DROP), ("drop", DROP, RECOVERY), ("recovery", RECOVERY, END)):
        begin = min(change + ADAPTING, end - 5)
        took = next((f"{t - change} s" for t in range(change, end - 2) if meets_target(t, t + 1)
                     and meets_target(t, t + 3)), "never")
        share = throughput(begin, end) * WORK_SECONDS / capacity_at(begin)
        print(f"auto, after the {name:8} on target in {took}; then {slowdown(begin, end):.2f}x the unloaded time in "
              f"the upstream, at {share:.1%} of the throughput possible")
        met = met and meets_target(begin, end)

    if chart:
        steps = [half / 2 for half in range(2 * END)]
        milliseconds = [(time + 0.25, slowdown(time, time + 0.5) * WORK_SECONDS * 1000) for time in steps]
        capacities = [(time, capacity_at(time)) for time, _ in limits]
        chart.write_text(draw([
            Panel("The limit that auto has found", 20, limits, "the upstream's capacity", capacities),
            Panel("Time in the upstream, ms", 80, milliseconds,
                  "twice the unloaded time", [(0, 2000 * WORK_SECONDS), (END, 2000 * WORK_SECONDS)]),
            Panel("Requests served a second", 500, [(t + 0.25, throughput(t, t + 0.5)) for t in steps],
                  "the most possible", [(time, capacity / WORK_SECONDS) for time, capacity in capacities])], END))
    return met


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=["fair", "auto"])
    parser.add_argument("--chart", type=Path, help="where to write the auto run as an SVG")
    arguments = parser.parse_args()
    met = True
    if arguments.only != "auto":
        met = run(measure_fairness("headgate", headgate, 15))
        run(measure_fairness("HAProxy", haproxy, 5))
        run(measure_fairness("HAProxy, with priorities", haproxy_with_priority, 15))
    if arguments.only != "fair":
        met = run(measure_auto(arguments.chart)) and met
    print("headgate met its targets" if met else "headgate missed a target")
    return 0 if met else 1


if __name__ == "__main__":
    sys.exit(main())
