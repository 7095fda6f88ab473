#!/usr/bin/env python3
"""What Redis costs: a gateway's CPU per request against the memory store's, and Redis's own CPU and memory.

The targets are 1.5x for exact and 1.1x for background, the latter with at most one call for 100 requests.
"""
import contextlib
import sys
from collections import Counter

import harness
import redis_harness

USERS = 10_000
ONE_LIMIT = ["{name: users, per: user, rate: 100000000/minute, sync: SYNC}"]
THREE_LIMITS = [*ONE_LIMIT,
                "{name: addresses, per: ip, rate: 100000000/minute, algorithm: fixed_window, sync: SYNC}",
                "{name: capacity, per: server, rate: 100000000/minute, algorithm: token_bucket, sync: SYNC}"]


def measure(origin: harness.Server, limits: list[str], users: int, modes: list[str], connections: int = 64) -> bool:
    print(f"\n{len(limits)} limit(s), {users:,} user(s), {connections} connection(s)")
    requests: Counter[int] = Counter()
    redis_seconds: dict[int, float] = {}
    with redis_harness.redis() as redis, contextlib.ExitStack() as stack:
        def start(store: str, sync: str) -> redis_harness.Node:
            rules = (f"upstream: {origin.url}\nworkers: 1\nclients: {{user: 'header:X-API-Key'}}\n{store}"
                     f"limits: [{', '.join(limits).replace('SYNC', sync)}]\n")
            return stack.enter_context(redis_harness.node(rules, harness.MEASURED_CORE))

        def load(server: harness.Server) -> harness.Load:
            before = redis.cpu_seconds()
            run = harness.wrk(server.url, connections=connections, script=harness.many_users(users))
            requests[server.port] += run.requests
            redis_seconds[server.port] = redis_seconds.get(server.port, 0) + redis.cpu_seconds() - before
            return run

        nodes = {"memory": start("", "exact")}
        nodes |= {mode: start(redis_harness.shared_store(redis), mode) for mode in modes}
        empty = redis_harness.redis_info(redis, "used_memory")
        ratios = harness.compare_cpu({name: node.server for name, node in nodes.items()}, load, rounds=7)
        meets = True
        for mode in modes:
            port = nodes[mode].server.port
            per_call = requests[port] / nodes[mode].metric("redis_calls_total")
            print(f"{mode:24} {redis_seconds[port] / requests[port] * 1e6:6.2f} us of Redis's CPU a request, "
                  f"{per_call:,.0f} requests a call")
            meets &= nodes[mode].metric("redis_fallbacks_total") == 0
            meets &= ratios[mode] <= 1.5 if mode == "exact" else ratios[mode] <= 1.1 and per_call >= 100
        if users == USERS:
            used = redis_harness.redis_info(redis, "used_memory") - empty
            print(f"{used / users:.0f} bytes of Redis's memory a user")
    return meets


def main() -> int:
    with harness.origin() as origin:
        results = [measure(origin, ONE_LIMIT, 1, ["exact", "background"]),
                   measure(origin, THREE_LIMITS, 1, ["exact", "background"]),
                   measure(origin, ONE_LIMIT, USERS, ["exact"]),
                   measure(origin, THREE_LIMITS, USERS, ["exact"])]
        # For sizing only: one request at a time leaves nothing to batch.
        measure(origin, ONE_LIMIT, USERS, ["exact"], connections=1)
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
