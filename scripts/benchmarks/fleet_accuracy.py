#!/usr/bin/env python3
"""Three gateways on one Redis, each under wrk: how much of one limit they admit together."""
import contextlib
import sys
from concurrent.futures import ThreadPoolExecutor

import harness
import redis_harness

LIMIT = 10_000
SECONDS = 3
# Each is a limit's name and options, and the least and most that it promises to admit.
TRIALS = [
    ("exact", "sync: exact", LIMIT, LIMIT),
    ("background", "sync: background", LIMIT * 95 // 100, LIMIT),
    ("grace", "sync: background, grace: 5%", LIMIT * 95 // 100, LIMIT * 105 // 100),
    ("local", "sync: local", 3 * LIMIT, 3 * LIMIT),
]


def run_trial(nodes: list[redis_harness.Node], name: str, options: str, least: int, most: int) -> bool:
    def load(node: redis_harness.Node) -> harness.Load:
        return harness.wrk(f"{node.server.url}/{name}", SECONDS, connections=32, core=None)

    def calls() -> float:
        return sum(node.metric("redis_calls_total") for node in nodes)

    calls_before = calls()
    with ThreadPoolExecutor(len(nodes)) as pool:
        loads = list(pool.map(load, nodes))
    each = [run.requests - run.refused for run in loads]
    sent = sum(run.requests for run in loads)
    holds = least <= sum(each) <= most and not any(run.socket_errors for run in loads)
    print(f"{options:30} {sent:8,} {sum(each):9,}  {' + '.join(map(str, each)):22} {calls() - calls_before:11,.0f}  "
          f"{'as promised' if holds else f'NOT within {least} to {most}'}")
    return holds


def main() -> int:
    limits = "".join(f"  - {{name: {name}, per: global, rate: {LIMIT}/hour, match: {{path: /{name}}}, {options}}}\n"
                     for name, options, _, _ in TRIALS)
    with harness.origin() as origin, redis_harness.redis(core=None) as redis, contextlib.ExitStack() as stack:
        rules = f"upstream: {origin.url}\n{redis_harness.shared_store(redis)}limits:\n{limits}"
        nodes = [stack.enter_context(redis_harness.node(rules, core=None)) for _ in range(3)]
        harness.wait_until(lambda: all(node.metric("redis_nodes") == 3 for node in nodes), "the nodes to meet")
        print(f"Three gateways share a limit of {LIMIT:,}/hour. Each gets {SECONDS} s of wrk.\n")
        print(f"{'':30} {'sent':>8} {'admitted':>9}  {'by each node':22} {'Redis calls':>11}")
        results = [run_trial(nodes, *trial) for trial in TRIALS]
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
