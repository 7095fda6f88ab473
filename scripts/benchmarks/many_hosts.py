#!/usr/bin/env python3
"""CPU for a request with 1,000 and 10,000 servers, or limits, matched by host, against one.

The requests go first to the host that is listed last, and then round all hosts.
"""
import contextlib
from collections.abc import Callable

import harness

COUNTS = 1, 1_000, 10_000
LIMIT = "per: ip, rate: 1000000/second, algorithm: token_bucket"


def host(number: int) -> str:
    return f"site{number:05}.example.com"


def servers(count: int, upstream: str) -> str:
    items = (f"- {{name: s{i}, upstream: '{upstream}', match: {{host: {host(i)}}}}}\n" for i in range(count))
    return f"limits: [{{name: all, {LIMIT}}}]\nservers:\n" + "".join(items)


def limits(count: int, upstream: str) -> str:
    items = (f"- {{name: l{i}, {LIMIT}, match: {{host: {host(i)}}}}}\n" for i in range(count))
    return f"upstream: {upstream}\nlimits:\n" + "".join(items)


def going_round(first: int, count: int) -> str:
    """A wrk script for the hosts from `first` on."""
    return f"""
    local prepared, turn = {{}}, 0
    function init()
        for i = {first}, {count - 1} do
            prepared[#prepared + 1] = wrk.format(nil, nil, {{Host = string.format("site%05d.example.com", i)}})
        end
    end
    function request() turn = turn + 7; return prepared[turn % #prepared + 1] end"""


def compare(rules: Callable[[int, str], str], upstream: str) -> None:
    with contextlib.ExitStack() as stack:
        gateways = {count: stack.enter_context(harness.gateway("workers: 1\n" + rules(count, upstream)))
                    for count in COUNTS}
        named = {f"{count:,}": gateway for count, gateway in gateways.items()}
        for title, to_all in ("the last host", False), ("all hosts in turn", True):
            scripts = {gateway.port: going_round(0 if to_all else count - 1, count)
                       for count, gateway in gateways.items()}
            print(f"{rules.__name__}, {title}:")
            harness.compare_cpu(named, lambda server: harness.wrk(server.url, script=scripts[server.port]), rounds=5)


def main() -> None:
    with harness.origin() as origin:
        for rules in servers, limits:
            compare(rules, origin.url)


if __name__ == "__main__":
    main()
