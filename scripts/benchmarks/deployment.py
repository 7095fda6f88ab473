#!/usr/bin/env python3
"""A deployment as people run it, beside nginx and HAProxy doing as much of it as they can.

TLS, HTTP/2, a file of 10,000 keys, three limits, two identity headers, a JSON access log, and metrics. h2load cannot
vary a header, so the key is in the query. The targets are 1.3x the better peer in CPU, and a p99 no worse at 70% of
the slowest one's throughput.
"""
import contextlib
import re
import statistics
import subprocess
from pathlib import Path

import harness

KEYS, REQUESTS, CONNECTIONS, STREAMS = 10_000, 20_000, 32, 4
NGINX = """
map_hash_max_size 65536; map_hash_bucket_size 128;
map $arg_key $user {{ include {folder}/users.nginx; }}
map $arg_key $plan {{ include {folder}/plans.nginx; }}
limit_req_zone $user zone=users:16m rate=1000000r/s;
limit_req_zone $binary_remote_addr zone=addresses:16m rate=1000000r/s;
limit_req_zone $server_port zone=all:1m rate=1000000r/s;
log_format json escape=json '{{"time":"$time_iso8601","ip":"$remote_addr","user":"$user","plan":"$plan",'
    '"method":"$request_method","host":"$host","path":"$request_uri","status":$status,"bytes":$body_bytes_sent,'
    '"duration":$request_time,"decision":"$limit_req_status","request_id":"$request_id"}}';
upstream api {{ server 127.0.0.1:{origin}; keepalive 256; keepalive_requests 1000000000; }}
server {{
    listen 127.0.0.1:PORT ssl http2;
    ssl_certificate {folder}/site.pem; ssl_certificate_key {folder}/site.key; ssl_protocols TLSv1.3;
    access_log {folder}/nginx.log json buffer=64k;
    location = /metrics {{ stub_status; }}
    location / {{
        if ($user = "") {{ return 401; }}
        limit_req zone=users burst=1000000 nodelay; limit_req zone=addresses burst=1000000 nodelay;
        limit_req zone=all burst=1000000 nodelay;
        proxy_pass http://api; proxy_http_version 1.1; proxy_set_header Connection "";
        proxy_set_header X-Forwarded-For $proxy_add_x_forwarded_for;
        proxy_set_header X-User $user; proxy_set_header X-Plan $plan;
    }}
}}"""
HAPROXY_LOG = ('{"time":"%tr","ip":"%ci","user":"%[var(txn.user),json]","plan":"%[var(txn.plan),json]","method":"%HM",'
               '"path":"%[capture.req.uri,json]","status":%ST,"bytes":%B,"duration":%Ta,"request_id":"%ID"}')
HAPROXY = """global
  nbthread 1
  log stdout format raw local0
defaults
  mode http
  log global
  timeout connect 5s
  timeout client 60s
  timeout server 60s
frontend gate
  bind 127.0.0.1:{port} ssl crt {folder}/site.both alpn h2
  option forwardfor
  unique-id-format %[uuid]
  log-format '{log}'
  http-request use-service prometheus-exporter if {{ path /metrics }}
  http-request set-var(txn.user) url_param(key),map({folder}/users.haproxy)
  http-request set-var(txn.plan) url_param(key),map({folder}/plans.haproxy)
  http-request deny deny_status 401 unless {{ var(txn.user) -m found }}
  http-request track-sc0 var(txn.user) table users
  http-request track-sc1 src table addresses
  http-request track-sc2 int(1) table all
  http-request deny deny_status 429 if {{ sc_http_req_rate(0) gt 100000000 }}
  http-request deny deny_status 429 if {{ sc_http_req_rate(1) gt 100000000 }}
  http-request deny deny_status 429 if {{ sc_http_req_rate(2) gt 100000000 }}
  http-request set-header X-User %[var(txn.user)]
  http-request set-header X-Plan %[var(txn.plan)]
  default_backend api
backend users
  stick-table type string size 1m expire 10m store http_req_rate(60s)
backend addresses
  stick-table type ipv6 size 1m expire 10m store http_req_rate(60s)
backend all
  stick-table type integer size 1 expire 10m store http_req_rate(60s)
backend api
  http-reuse always
  server origin 127.0.0.1:{origin}
"""
RULES = """
listen: {{address: "127.0.0.1:PORT", tls: {{certificate: {folder}/site.pem, key: {folder}/site.key}}}}
upstream: http://127.0.0.1:{origin}
workers: 1
admin: 127.0.0.1:0
log: {{access: {folder}/headgate.log}}
clients: {{user: "query:key", keys: {folder}/keys.csv}}
request_headers: {{set: {{X-User: "{{user}}", X-Plan: "{{plan}}"}}}}
limits:
  - {{name: users, per: user, rate: 100000000/minute, missing: reject}}
  - {{name: addresses, per: ip, rate: 100000000/minute}}
  - {{name: all, per: global, rate: 100000000/minute}}
"""


def write_files(folder: Path) -> None:
    harness.make_certificate(folder)
    (folder / "site.both").write_text((folder / "site.pem").read_text() + (folder / "site.key").read_text())
    rows = [(f"key-{number:016}", f"user{number}", "pro") for number in range(KEYS)]
    (folder / "keys.csv").write_text("key,user,plan\n" + "".join(",".join(row) + "\n" for row in rows))
    for column, name in (1, "users"), (2, "plans"):
        for peer, end in ("nginx", ";"), ("haproxy", ""):
            (folder / f"{name}.{peer}").write_text("".join(f"{row[0]} {row[column]}{end}\n" for row in rows))


def h2load(server: harness.Server, folder: Path, rate: float = 0) -> tuple[harness.Load, float]:
    """Also returns the requests a second. Each connection goes through the same keys."""
    url = f"https://127.0.0.1:{server.port}/v1/items?key=key-"
    (folder / "urls").write_text("".join(f"{url}{number * 7919 % KEYS:016}\n" for number in range(KEYS)))
    (folder / "times").unlink(missing_ok=True)
    command = ["h2load", f"-n{REQUESTS}", f"-c{CONNECTIONS}", f"-m{STREAMS}", "-i", f"{folder}/urls",
               "--tls13-ciphers=TLS_AES_128_GCM_SHA256",
               *([f"--rps={rate / CONNECTIONS}", f"--log-file={folder}/times"] if rate else [])]
    output = subprocess.check_output(harness.pinned(harness.LOAD_CORE, command), text=True)
    passed = int(re.findall(r"(\d+) 2xx", output)[0]) if "protocol: h2" in output else 0
    load = harness.Load(REQUESTS, REQUESTS - passed)
    if rate:
        # The first tenth waits for handshakes.
        times = [int(line.split()[2]) for line in (folder / "times").read_text().splitlines()][REQUESTS // 10:]
        load.p99_ms = statistics.quantiles(times, n=100)[-1] / 1000
    return load, float(re.findall(r"([\d.]+) req/s", output)[0])


def main() -> None:
    with harness.scratch() as folder, harness.origin() as origin, contextlib.ExitStack() as stack:
        write_files(folder)
        port = harness.free_port()
        values = {"folder": folder, "origin": origin.port, "port": port, "log": HAPROXY_LOG}
        (folder / "haproxy.cfg").write_text(HAPROXY.format(**values))
        servers = {name: stack.enter_context(server) for name, server in {
            "headgate": harness.gateway(RULES.format(**values)),
            "nginx": harness.nginx(NGINX.format(**values), harness.MEASURED_CORE),
            "haproxy": harness.server(["haproxy", "-db", "-f", f"{folder}/haproxy.cfg"], port, harness.MEASURED_CORE),
        }.items()}
        harness.compare_cpu(servers, lambda server: h2load(server, folder)[0], rounds=5)
        rate = 0.7 * min(h2load(server, folder)[1] for server in servers.values())
        rounds = [{name: h2load(server, folder, rate)[0].p99_ms for name, server in servers.items()} for _ in range(3)]
        for name in servers:
            print(f"{name:24} p99 {statistics.median(row[name] for row in rounds):6.2f} ms at {rate:,.0f} a second")


if __name__ == "__main__":
    main()
