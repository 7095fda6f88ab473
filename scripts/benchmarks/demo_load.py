#!/usr/bin/env python3
"""Runs wrk against the demo, as one user and then as many."""
import argparse

import harness


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("seconds", nargs="?", type=int, default=5, choices=range(1, 601), metavar="SECONDS")
    seconds = parser.parse_args().seconds
    port = harness.free_port()
    with harness.server([harness.HEADGATE, "demo", "--listen", f"127.0.0.1:{port}"], port) as demo:
        for who, users in ("one user, limited to 100/second", 1), ("many users, one address, 1000/second", 10_000):
            run = harness.wrk(f"{demo.url}/items", seconds, script=harness.many_users(users), core=None)
            print(f"{who}, for {seconds} s:\n"
                  f"  admitted {run.requests - run.refused:,}, refused {run.refused:,}, errors {run.socket_errors}\n"
                  f"  {run.requests // seconds:,} requests a second; latency {run.median_ms:.2f} ms median, "
                  f"{run.p99_ms:.2f} ms p99")


if __name__ == "__main__":
    main()
