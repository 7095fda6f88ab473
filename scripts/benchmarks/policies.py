#!/usr/bin/env python3
"""CPU per request with a cached JWT, GeoIP and five limits, against a single limit. The target is 1.25x.

Both gateways get the same requests: 10,000 users, each with a token and an address. The argument is a City database.
"""
import base64
import hashlib
import hmac
import json
import sys
from pathlib import Path

import harness

USERS = 10_000
SECRET = "a-secret-for-the-benchmark-and-nothing-else"
# Networks that MaxMind's test databases know too. They are only looked up.
NETWORKS = ("81.2.69.{}", "89.160.20.{}", "216.160.83.{}", "2001:218:{:x}::1")

ONE_LIMIT = """
clients: {trusted_proxies: 127.0.0.1}
limits:
  - {name: addresses, per: ip, rate: 1M/minute}
"""
FIVE_LIMITS = """
clients:
  trusted_proxies: 127.0.0.1
  jwt: {secret: SECRET, issuer: "https://login.example.com/", audience: api}
  user: claim:sub
  plan: claim:plan
  location: "geoip:GEOIP"
limits:
  - {name: addresses, per: ip, rate: 1M/minute}
  - {name: users, per: user, missing: reject, rate: {default: 100k/minute, pro: 1M/minute}}
  - {name: items, per: user, rate: 1M/day, timezone: Europe/Berlin, match: {method: GET, path: "/items/{id}"}}
  - {name: countries, per: location, rate: 100M/minute, except: {location: "continent:AN"}}
  - {name: capacity, per: server, rate: 100M/second, algorithm: token_bucket}
"""


def encoded(data: bytes) -> str:
    return base64.urlsafe_b64encode(data).rstrip(b"=").decode()


def token(user: int) -> str:
    claims = {"iss": "https://login.example.com/", "aud": "api", "sub": f"user-{user}", "exp": 4_000_000_000,
              "plan": "pro" if user % 5 == 0 else "free"}
    message = ".".join(encoded(json.dumps(part).encode()) for part in ({"alg": "HS256", "typ": "JWT"}, claims))
    return f"{message}.{encoded(hmac.digest(SECRET.encode(), message.encode(), hashlib.sha256))}"


def requests_script() -> str:
    senders = ",\n".join(f'{{"{token(user)}", "{NETWORKS[user % 4].format(user // 4 % 256)}"}}'
                         for user in range(USERS))
    return f"""
    local senders, prepared, turn = {{{senders}}}, {{}}, 0
    function init()
        for i, sender in ipairs(senders) do
            prepared[i] = wrk.format(nil, nil, {{Authorization = "Bearer " .. sender[1],
                                                 ["X-Forwarded-For"] = sender[2]}})
        end
    end
    function request() turn = turn % #prepared + 1; return prepared[turn] end"""


def main() -> int:
    if len(sys.argv) != 2:
        raise SystemExit(f"usage: {sys.argv[0]} GeoLite2-City.mmdb")
    five_limits = FIVE_LIMITS.replace("SECRET", SECRET).replace("GEOIP", str(Path(sys.argv[1]).resolve()))
    script = requests_script()
    with harness.origin() as origin:
        common = f"upstream: {origin.url}\nworkers: 1"
        with harness.gateway(common + ONE_LIMIT) as one, harness.gateway(common + five_limits) as five:
            ratios = harness.compare_cpu({"one limit": one, "JWT, GeoIP, five limits": five},
                                         lambda server: harness.wrk(server.url + "/items/7", script=script))
    return 0 if max(ratios.values()) <= 1.25 else 1


if __name__ == "__main__":
    sys.exit(main())
