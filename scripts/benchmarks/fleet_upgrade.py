#!/usr/bin/env python3
"""Replaces release 0.1.0 by this build in a fleet on Redis, under load. The argument is the 0.1.0 binary.

The limit must admit exactly its N, with no request decided without Redis.
"""
import http.client
import sys
import time

import harness
import redis_harness

LIMIT = 6000


def admitted_of(count: int, *nodes: redis_harness.Node) -> int:
    connections = [http.client.HTTPConnection("127.0.0.1", node.server.port) for node in nodes]
    admitted = 0
    for turn in range(count):
        connection = connections[turn % len(connections)]
        connection.request("GET", "/")
        reply = connection.getresponse()
        reply.read()
        admitted += reply.status == 200
    return admitted


def main(old_binary: str) -> int:
    with redis_harness.redis() as redis, harness.origin() as origin:
        rules = (f"upstream: {origin.url}\n{redis_harness.shared_store(redis)}"
                 f"limits: [{{name: all, per: global, rate: {LIMIT}/hour}}]")
        with redis_harness.node(rules, None) as new:
            with redis_harness.node(rules, None, old_binary) as old:
                harness.wait_until(lambda: new.metric("redis_format") == 1, "the old node to be seen")
                admitted = admitted_of(LIMIT // 2, old, new)
                fallbacks = old.metric("redis_fallbacks_total")
            print(f"side by side: {admitted:,} admitted in format 1")
            while new.metric("redis_format") == 1:
                admitted += admitted_of(1, new)
                time.sleep(0.01)
            admitted += admitted_of(LIMIT, new)
            fallbacks += new.metric("redis_fallbacks_total")
    print(f"after the change to format 2: {admitted:,} admitted of {LIMIT:,}, {fallbacks:.0f} decided without Redis")
    return 0 if admitted == LIMIT and fallbacks == 0 else 1


if __name__ == "__main__":
    sys.exit(main(sys.argv[1]) if len(sys.argv) == 2 else __doc__)
