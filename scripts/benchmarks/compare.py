#!/usr/bin/env python3
"""headgate beside nginx, HAProxy and a bare byte relay, each doing the same limiting job, in one run.

Each proxy has one worker on one core; wrk and the origin share another. That second core can be the bottleneck, so the
figure that counts is the proxy's own CPU time for a request. The proxies take turns of one second, and the ratio is the
median over the rounds of the better peer's cost divided by this one's: above 1 is ahead.
"""
import argparse
import contextlib
import json
import os
import socket
import statistics
import subprocess
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path

import bar_chart
import harness

Figures = dict[str, float]

PEERS = ("nginx", "haproxy")
USERS, MANY_KEYS, IDLE_CONNECTIONS = 10_000, 300_000, 5_000
SCENARIOS = {
    "pass": "64 connections, 10,000 users, all admitted, 128 B replies",
    "reject": "the same, all answered 429",
    "connect": "as pass, a new connection for each request",
    "large": "16 connections, 1 MiB replies",
    "keys": f"memory for each of {MANY_KEYS:,} users",
    "idle": f"memory for each of {IDLE_CONNECTIONS:,} idle keep-alive connections",
}

NGINX_BASE = """daemon off; master_process off; user nobody nogroup; pid {dir}/{name}.pid;
error_log /dev/null crit;
worker_rlimit_nofile 19000; events {{ worker_connections 8192; }}
http {{ access_log off; keepalive_requests 100000000;
  client_body_temp_path {dir}; proxy_temp_path {dir}; fastcgi_temp_path {dir};
  uwsgi_temp_path {dir}; scgi_temp_path {dir};
"""
ORIGIN = NGINX_BASE + """server {{ listen 127.0.0.1:{origin} backlog=4096;
  location / {{ return 200 "{body}"; }} location /large {{ root {dir}; sendfile on; }} }} }}"""
NGINX = NGINX_BASE + """limit_req_zone $http_x_api_key zone=users:128m rate={rate}; limit_req_status 429;
  upstream api {{ server 127.0.0.1:{origin}; keepalive 256; keepalive_requests 100000000; }}
  server {{ listen 127.0.0.1:{port} backlog=4096; location / {{ limit_req zone=users {burst};
    proxy_pass http://api; proxy_http_version 1.1; proxy_set_header Connection "";
    proxy_buffering off; proxy_buffer_size {buffer}; proxy_buffers 8 {buffer};
    proxy_set_header Host $host; proxy_set_header X-Forwarded-For $proxy_add_x_forwarded_for; }} }} }}"""
HAPROXY = """global
  nbthread 1
  maxconn 6000
defaults
  mode http
  timeout connect 5s
  timeout client 60s
  timeout server 60s
  option splice-auto
frontend gate
  bind 127.0.0.1:{port}
  option forwardfor
  stick-table type string len 32 size 1m expire 10m store http_req_rate(60s)
  http-request track-sc0 req.hdr(x-api-key)
  http-request deny deny_status 429 if {{ sc_http_req_rate(0) gt {limit} }}
  default_backend api
backend api
  http-reuse always
  server origin 127.0.0.1:{origin}
"""
HEADGATE = """listen: 127.0.0.1:{port}
upstream: http://127.0.0.1:{origin}
workers: 1
clients: {{user: "header:X-API-Key"}}
limits:
  - {{name: users, per: user, rate: {limit}/{window}, algorithm: token_bucket}}
"""
WRK_SCRIPT = """local requests, i = {{}}, 0
function init() for n = 1, {users} do requests[n] = wrk.format("GET", "{path}", {{
  ["X-API-Key"] = string.format("key-%016d", n), ["Accept"] = "application/json",
  ["Accept-Encoding"] = "gzip, br", ["User-Agent"] = "compare/1.0 (X11; Linux x86_64)"{close} }}) end end
function request() i = i % {users} + 1 return requests[i] end
"""


def proxy_command(name: str, program: str, scenario: str, work: Path, port: int, origin: int) -> list[str]:
    strict = scenario in ("reject", "keys")
    values = dict(dir=work, name=name, port=port, origin=origin, limit=1 if strict else 100_000_000,
                  window="hour" if strict else "minute", rate="1r/m" if strict else "1000000r/s",
                  burst="" if strict else "burst=1000000 nodelay", buffer="64k" if scenario == "large" else "4k")
    path = work / f"{name}.conf"
    for kind, template, flags in (("nginx", NGINX, ["-e", "/dev/null", "-c"]), ("haproxy", HAPROXY, ["-db", "-f"]),
                                  ("headgate", HEADGATE, ["run"])):
        if name.startswith(kind):
            path.write_text(template.format(**values))
            return [program, *flags, str(path)]
    return [program, str(port), str(origin)]


def measure_load(scenario: str, proxy: harness.Server) -> Figures:
    script = WRK_SCRIPT.format(users=USERS, path="/large" if scenario == "large" else "/v1/items?page=2",
                               close=', ["Connection"] = "close"' if scenario == "connect" else "")
    before = proxy.cpu_seconds()
    run = harness.wrk(proxy.url, connections=16 if scenario == "large" else 64, script=script)
    cost = (proxy.cpu_seconds() - before) / run.requests * 1e6
    valid = not run.socket_errors and (run.refused > 0.95 * run.requests if scenario == "reject" else not run.refused)
    return dict(cost=cost, rps=run.requests, p99_ms=run.p99_ms, valid=valid)


def exchange(connection: socket.socket, users: Sequence[int]) -> int:
    """Sends one request for each user, pipelined; returns how many were answered 200."""
    connection.sendall(b"".join(b"GET / HTTP/1.1\r\nHost: a\r\nX-API-Key: key-%016d\r\n\r\n" % n for n in users))
    seen = b""
    while seen.count(b"HTTP/1.1 ") < len(users) or not seen.endswith((b"x" * 128, b"\n", b"}")):
        more = connection.recv(1 << 20)
        if not more:
            sys.exit("the proxy closed the connection")
        seen += more
    return seen.count(b"HTTP/1.1 200")


def measure_memory(scenario: str, proxy: harness.Server) -> Figures:
    with contextlib.ExitStack() as stack:
        def connect() -> socket.socket:
            return stack.enter_context(socket.create_connection(("127.0.0.1", proxy.port), 20))

        first = connect()
        exchange(first, [0])
        before = proxy.memory_bytes()
        if scenario == "keys":
            count = MANY_KEYS
            admitted = sum(exchange(first, range(n, n + 100)) for n in range(1, count, 100))
            valid = admitted == count and exchange(first, [1]) == 0
        else:
            count = IDLE_CONNECTIONS
            valid = all(exchange(connect(), [0]) for _ in range(count))
        after = proxy.memory_bytes()
    return dict(cost=(after - before) / count, rss_mb=after / 1e6, start_mb=before / 1e6, valid=valid)


def measure(scenario: str, programs: Mapping[str, str], work: Path, origin: int,
            rounds: int) -> dict[str, list[Figures]]:
    with contextlib.ExitStack() as stack:
        proxies = {}
        for name, program in programs.items():
            if scenario == "pass" or name.startswith((*PEERS, "headgate")):
                port = harness.free_port()
                command = proxy_command(name, program, scenario, work, port, origin)
                proxies[name] = stack.enter_context(harness.server(command, port, harness.MEASURED_CORE))
        if scenario in ("keys", "idle"):
            return {name: [measure_memory(scenario, proxy)] for name, proxy in proxies.items()}
        _warm_up, *table = [{name: measure_load(scenario, proxy) for name, proxy in proxies.items()}
                            for _ in range(rounds + 1)]
    return {name: [row[name] for row in table] for name in proxies}


def report(scenario: str, runs: Mapping[str, list[Figures]]) -> dict[str, Figures]:
    unit = "bytes" if scenario in ("keys", "idle") else "CPU us/request"
    print(f"\n{scenario}: {SCENARIOS[scenario]}")
    medians = {name: {key: statistics.median(row[key] for row in rows) for key in rows[0]}
               | {"valid": all(row["valid"] for row in rows)} for name, rows in runs.items()}
    peers = [name for name, figures in medians.items() if name.startswith(PEERS) and figures["valid"]]
    if not peers:
        sys.exit("no peer gave a valid run")
    best = runs[min(peers, key=lambda name: medians[name]["cost"])]
    for name, figures in medians.items():
        figures["ratio"] = statistics.median(
            peer["cost"] / max(own["cost"], 1e-9) for peer, own in zip(best, runs[name]))
        rest = "  ".join(f"{key} {figures[key]:,.1f}" for key in ("rps", "p99_ms", "start_mb", "rss_mb")
                         if key in figures)
        fault = "" if figures["valid"] else "  INVALID: wrong replies or socket errors"
        print(f"  {name:12} {figures['cost']:9.2f} {unit}  {figures['ratio']:5.2f}x best peer  {rest}{fault}",
              flush=True)
    return medians


def chart(results: Mapping[str, Mapping[str, Figures]]) -> str:
    groups = {f"{scenario}: {SCENARIOS[scenario]}": {name: figures["cost"] for name, figures in programs.items()}
              for scenario, programs in results.items() if scenario not in ("keys", "idle")}
    return bar_chart.draw(groups, "headgate", "µs")


def build_relay(work: Path) -> str:
    relay = str(work / "relay")
    subprocess.run(["cc", "-O2", "-o", relay, str(Path(__file__).with_name("relay.c"))], check=True)
    return relay


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("scenarios", nargs="*", metavar="SCENARIO", help=", ".join(SCENARIOS))
    parser.add_argument("--headgate", metavar="PATH", default=harness.HEADGATE)
    parser.add_argument("--also", action="append", default=[], metavar="NAME=PATH",
                        help="another build (NAME starts with nginx, haproxy or headgate), "
                             "or a relay that is started as PATH PORT ORIGIN_PORT")
    parser.add_argument("--rounds", type=int, default=11)
    parser.add_argument("--json", metavar="FILE", type=Path)
    parser.add_argument("--chart", metavar="FILE", type=Path, help="draws the CPU times as an SVG")
    args = parser.parse_args()
    if not set(args.scenarios) <= set(SCENARIOS):
        parser.error(f"the scenarios are {', '.join(SCENARIOS)}")
    with harness.scratch() as work:
        programs = {name: name for name in PEERS} | {"relay": build_relay(work)}
        programs |= dict(item.split("=", 1) for item in args.also) | {"headgate": args.headgate}
        origin = harness.free_port()
        (work / "large").write_bytes(os.urandom(1 << 20))
        (work / "origin.conf").write_text(ORIGIN.format(dir=work, name="origin", origin=origin, body="x" * 128))
        with harness.server(["nginx", "-e", "/dev/null", "-c", str(work / "origin.conf")], origin, harness.LOAD_CORE):
            results = {scenario: report(scenario, measure(scenario, programs, work, origin, args.rounds))
                       for scenario in args.scenarios or SCENARIOS}
    if args.json:
        args.json.write_text(json.dumps(results, indent=1))
    if args.chart:
        args.chart.write_text(chart(results), encoding="utf-8")


if __name__ == "__main__":
    main()
