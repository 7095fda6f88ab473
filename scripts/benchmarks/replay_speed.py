#!/usr/bin/env python3
"""Lines a second and peak memory of `replay`, at 1 and 10 million lines of each format.

The targets: 500,000 lines a second, and no more memory for the longer log than its live keys explain. The logs have
200 requests a second, a few seconds out of order, from clients that keep changing. Each needs up to 3.5 GB in TMPDIR.
"""
import json
import os
import random
import subprocess
import sys
import time
from pathlib import Path

import harness

RULES = """
clients: {user: "header:X-API-Key"}
limits:
  - {name: burst, per: ip, rate: 10/second}
  - {name: sustained, per: ip, rate: 100/minute}
  - {name: search, per: ip, rate: 20/minute, algorithm: token_bucket, match: {path: /search/*}}
"""
FORMATS = {
    "json": '{{"time":"DAYT{clock}.123456Z","ip":"{ip}","method":"GET","host":"api.example.com","path":"{path}",'
            '"status":200,"bytes":512,"duration_ms":12.345,"user":null,"location":null,"plan":null,"server":"default",'
            '"decision":"allowed","limits":[],"would_limit":[],"request_id":"0123456789abcdef"}}\n',
    "combined": '{ip} - - [DAY:{clock} +0000] "GET {path} HTTP/1.1" 200 512 "https://www.example.com/" '
                '"Mozilla/5.0 (X11; Linux x86_64) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/120.0 Safari/537.36"\n',
}
LINES_IN_BLOCK = 100_000


def write_log(file: Path, line: str, date: str, lines: int) -> None:
    """One block of lines, repeated on the following days from other addresses."""
    chance = random.Random(1)
    block = "".join(line.format(clock=time.strftime("%H:%M:%S", time.gmtime(i // 200 + chance.randrange(5))),
                                ip="10.NET.{}.{}".format(*divmod(int(30_000 * chance.random() ** 4), 256)),
                                path=f"/{chance.choice(('search', 'items', 'users'))}/{i}?page=2")
                    for i in range(LINES_IN_BLOCK))
    with file.open("w") as log:
        for day in range(lines // LINES_IN_BLOCK):
            log.write(block.replace("DAY", time.strftime(date, time.gmtime(1_893_456_000 + day * 86_400)))
                      .replace("NET", str(day)))


def measure(rules: Path, log: Path, lines: int) -> tuple[float, float]:
    """Lines a second, and peak memory in MB."""
    start = time.monotonic()
    command = [harness.HEADGATE, "replay", str(rules), str(log), "--json"]
    peak = 0
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        # The peak that wait() reports would include this script's own, from before the exec.
        while process.poll() is None:
            status = Path(f"/proc/{process.pid}/status").read_text()
            peak = int(status.partition("VmHWM:")[2].split()[0]) if "VmHWM" in status else peak
            time.sleep(0.01)
        seconds = time.monotonic() - start
        report = json.loads(process.communicate()[0])
    if report["requests"] != lines or not report["limited"]:
        raise SystemExit(f"the replay went wrong: {report}")
    return lines / seconds, peak / 1000


def main() -> int:
    passed = True
    with harness.scratch() as folder:
        (folder / "rules.yaml").write_text(RULES)
        for name, line in FORMATS.items():
            peaks = []
            for lines in (1_000_000, 10_000_000):
                write_log(folder / "log", line, "%Y-%m-%d" if name == "json" else "%d/%b/%Y", lines)
                os.sync()
                speed, peak = measure(folder / "rules.yaml", folder / "log", lines)
                print(f"{name:9} {lines:>11,} lines  {speed:>10,.0f} lines a second  {peak:5.0f} MB", flush=True)
                peaks.append(peak)
                passed &= speed >= 500_000
            passed &= peaks[1] <= 1.5 * peaks[0]
    return 0 if passed else 1


if __name__ == "__main__":
    sys.exit(main())
