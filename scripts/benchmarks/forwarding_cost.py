#!/usr/bin/env python3
"""CPU for a unary gRPC call beside nginx and HAProxy, and for setting three headers."""
import contextlib
import re
import subprocess
import sys
from pathlib import Path

import harness

CALLS = 20_000
LIMIT = """
workers: 1
clients: {user: "header:X-API-Key"}
limits: [{name: users, per: user, rate: 1000000/second, algorithm: token_bucket}]
"""
THREE_HEADERS = 'request_headers: {set: {X-User: "{user}", X-Client: "{ip}", X-Gateway: headgate}}'
NGINX = """
limit_req_zone $http_x_api_key zone=users:16m rate=1000000r/s;
upstream rpc {{ server 127.0.0.1:{origin}; keepalive 256; keepalive_requests 1000000000; }}
server {{
    listen 127.0.0.1:PORT http2;
    location / {{
        limit_req zone=users burst=1000000 nodelay;
        grpc_pass grpc://rpc; grpc_set_header X-Forwarded-For $proxy_add_x_forwarded_for;
    }}
}}"""
HAPROXY = """global
  nbthread 1
  maxconn 1000
defaults
  mode http
  timeout connect 5s
  timeout client 60s
  timeout server 60s
listen gate
  bind 127.0.0.1:{port} proto h2
  option forwardfor
  stick-table type string len 32 size 1m expire 1m store http_req_rate(1s)
  http-request track-sc0 req.hdr(x-api-key)
  http-request deny deny_status 429 if {{ sc_http_req_rate(0) gt 1000000 }}
  http-reuse always
  server rpc 127.0.0.1:{origin} proto h2
"""


def grpc_origin(folder: Path) -> contextlib.AbstractContextManager[harness.Server]:
    """Answers as a gRPC server does, with a head, one message and trailers, and is faster than the proxies."""
    port = harness.free_port()
    (folder / "types").write_text("application/grpc grpc\n")
    return harness.server(["nghttpd", "--no-tls", "--address=127.0.0.1", f"--htdocs={folder}", "--no-content-length",
                           f"--mime-types-file={folder}/types", "--trailer=grpc-status: 0", str(port)],
                          port, harness.LOAD_CORE)


def call(server: harness.Server, message: Path, connections: int, streams: int) -> harness.Load:
    headers = ["X-API-Key: key-1", "Content-Type: application/grpc", "TE: trailers"]
    command = ["h2load", f"-n{CALLS}", f"-c{connections}", f"-m{streams}", "-d", str(message),
               *(part for header in headers for part in ("-H", header)), f"{server.url}/{message.name}"]
    output = subprocess.run(harness.pinned(harness.LOAD_CORE, command), check=True, capture_output=True, text=True)
    # h2load takes a refusal, which has status 200 and no message, for a success.
    received = int(re.findall(r"\((\d+)\) data", output.stdout)[0])
    return harness.Load(CALLS, CALLS - received // message.stat().st_size)


def compare_grpc() -> None:
    with harness.scratch() as folder:
        message = folder / "echo.grpc"
        message.write_bytes(b"\0" + (128).to_bytes(4, "big") + b"\x0a\x7e" + b"x" * 126)
        with grpc_origin(folder) as origin:
            port = harness.free_port()
            (folder / "haproxy.cfg").write_text(HAPROXY.format(port=port, origin=origin.port))
            rules = f'{LIMIT}servers: [{{name: rpc, upstream: "{origin.url}", protocol: http2}}]'
            with (harness.nginx(NGINX.format(origin=origin.port), harness.MEASURED_CORE) as nginx,
                  harness.server(["haproxy", "-f", f"{folder}/haproxy.cfg"], port, harness.MEASURED_CORE) as haproxy,
                  harness.gateway(rules) as gateway):
                for connections, streams in (64, 1), (8, 16):
                    print(f"gRPC, {connections} connections, {streams} calls at once on each:")
                    harness.compare_cpu({"haproxy": haproxy, "nginx": nginx, "headgate": gateway},
                                        lambda server: call(server, message, connections, streams), rounds=7)


def compare_headers() -> None:
    with harness.origin() as origin:
        rules = f"upstream: {origin.url}{LIMIT}"
        with harness.gateway(rules) as plain, harness.gateway(rules + THREE_HEADERS) as editing:
            harness.compare_cpu({"no headers": plain, "three headers": editing},
                                lambda server: harness.wrk(server.url, script=harness.many_users()), rounds=21)


def main() -> None:
    parts = {"grpc": compare_grpc, "headers": compare_headers}
    for name in sys.argv[1:] or parts:
        if name not in parts:
            raise SystemExit(f"there is no part named {name}; choose from {', '.join(parts)}")
        parts[name]()


if __name__ == "__main__":
    main()
