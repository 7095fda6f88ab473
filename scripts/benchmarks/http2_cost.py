#!/usr/bin/env python3
"""CPU for a request from h2load over TLS, beside nginx with the same limit, certificate and cipher."""
import re
import subprocess

import harness

REQUESTS = 20_000
NGINX = """
limit_req_zone $http_x_api_key zone=users:16m rate=1000000r/s;
upstream api {{ server 127.0.0.1:{origin}; keepalive 256; keepalive_requests 1000000000; }}
server {{
    listen 127.0.0.1:PORT ssl http2;
    ssl_certificate {folder}/site.pem; ssl_certificate_key {folder}/site.key; ssl_protocols TLSv1.3;
    location / {{
        limit_req zone=users burst=1000000 nodelay;
        proxy_pass http://api; proxy_http_version 1.1; proxy_set_header Connection "";
        proxy_set_header X-Forwarded-For $proxy_add_x_forwarded_for;
    }}
}}"""
RULES = """
listen: {{address: "127.0.0.1:PORT", tls: {{certificate: {folder}/site.pem, key: {folder}/site.key}}}}
upstream: http://127.0.0.1:{origin}
workers: 1
clients: {{user: "header:X-API-Key"}}
limits: [{{name: users, per: user, rate: 1000000/second, algorithm: token_bucket}}]
"""


def h2load(server: harness.Server, connections: int, streams: int) -> harness.Load:
    command = ["h2load", f"-n{REQUESTS}", f"-c{connections}", f"-m{streams}", "-H", "X-API-Key: key-1",
               "--tls13-ciphers=TLS_AES_128_GCM_SHA256", f"https://127.0.0.1:{server.port}/"]
    output = subprocess.run(harness.pinned(harness.LOAD_CORE, command), check=True, capture_output=True, text=True)
    passed = int(re.findall(r"(\d+) 2xx", output.stdout)[0]) if "protocol: h2" in output.stdout else 0
    return harness.Load(REQUESTS, REQUESTS - passed)


def main() -> None:
    with harness.scratch() as folder, harness.origin() as origin:
        harness.make_certificate(folder)
        with (harness.nginx(NGINX.format(folder=folder, origin=origin.port), harness.MEASURED_CORE) as nginx,
              harness.gateway(RULES.format(folder=folder, origin=origin.port)) as gateway):
            for connections, streams in (64, 1), (8, 16):
                print(f"{connections} connections, {streams} streams on each:")
                harness.compare_cpu({"nginx": nginx, "headgate": gateway},
                                    lambda server: h2load(server, connections, streams), rounds=7)


if __name__ == "__main__":
    main()
