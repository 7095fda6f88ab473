#!/usr/bin/env python3
"""How a queue before a provider's quota shares tokens between large calls, small calls and a light user."""
import asyncio
import json
import re
import time
from datetime import datetime
from typing import Any

import harness
import llm_harness

RATE = 50_000
BURST = 10_000
SECONDS = 20
LARGE, SMALL = 5000, 100
RULES = f"""
workers: 2
clients: {{user: bearer, keys: keys.csv}}
log: {{access: access.log}}
limits:
  - {{name: quota, per: server, rate: {RATE}/second, cost: tokens, algorithm: token_bucket, burst: {BURST}, queue: 1000,
      wait: 30s, fair: user}}
"""


async def keep_calling(port: int, user: str, tokens: int, pause: float = 0) -> list[float]:
    """Returns how long each call took."""
    reader, writer = await asyncio.open_connection("127.0.0.1", port)
    request = llm_harness.request(llm_harness.chat("Hello", max_tokens=tokens - 10), f"key-of-{user}")
    waits = []
    deadline = time.monotonic() + SECONDS
    while (start := time.monotonic()) < deadline:
        writer.write(request)
        head = await reader.readuntil(b"\r\n\r\n")
        if not head.startswith(b"HTTP/1.1 200"):
            raise SystemExit(f"a call of {user} failed: {head!r}")
        await reader.readexactly(int(re.findall(rb"(?i)content-length: (\d+)", head)[0]))
        waits.append(time.monotonic() - start)
        await asyncio.sleep(pause)
    writer.close()
    return waits


async def run_users(port: int) -> list[float]:
    light, *_ = await asyncio.gather(keep_calling(port, "light", SMALL, pause=0.43),
                                     *(keep_calling(port, "large", LARGE) for _ in range(20)),
                                     *(keep_calling(port, "small", SMALL) for _ in range(20)))
    return sorted(light)


def report(lines: list[dict[str, Any]]) -> None:
    timed = sorted(((datetime.fromisoformat(line["time"]).timestamp(), line) for line in lines), key=lambda at: at[0])
    start = timed[0][0] + 1
    steady = [line for at, line in timed if start <= at < start + SECONDS - 2]
    total = sum(line["costs"]["quota"] for line in steady)
    for user in "large", "small":
        print(f"{user} calls: {sum(line['costs']['quota'] for line in steady if line['user'] == user) / total:.1%} "
              "of the tokens")
    print(f"used: {total / RATE / (SECONDS - 2):.1%} of the quota")
    # What was reserved and not used came back, and may be reserved again.
    level = highest = 0.0
    for (before, _), (at, line) in zip([timed[0], *timed], timed):
        level = max(level - (at - before) * RATE, 0)
        highest = max(highest, level + line["reserved"]["quota"])
        level += line["costs"]["quota"]
    print(f"most in any span, beyond its refill: {highest:.0f} tokens, with a burst of {BURST}")


def main() -> None:
    with harness.scratch() as folder, llm_harness.origin() as origin:
        (folder / "keys.csv").write_text(
            "key,user\n" + "".join(f"key-of-{user},{user}\n" for user in ("large", "small", "light")))
        with harness.gateway(f"upstream: {origin.url}{RULES}", core=None, file=folder / "rules.yaml") as gateway:
            waits = asyncio.run(run_users(gateway.port))
            time.sleep(1)
        report([json.loads(line) for line in (folder / "access.log").read_text().splitlines()])
    print(f"the light user: median {waits[len(waits) // 2] * 1000:.0f} ms, longest {waits[-1] * 1000:.0f} ms; "
          f"a large call's turn is {LARGE / RATE * 1000:.0f} ms")


if __name__ == "__main__":
    main()
