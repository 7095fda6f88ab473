#!/usr/bin/env python3
"""How closely `bandwidth` holds its rate over ten seconds, and how evenly one key's downloads share it."""
import contextlib
import selectors
import socket
import time

import harness

SECONDS = 10
RATES = {"1MB/second": 1_000_000, "50MB/second": 50_000_000}


def download(port: int, count: int) -> list[int]:
    """The bytes that each of `count` downloads gets in SECONDS, their short heads included."""
    received = [0] * count
    with contextlib.ExitStack() as stack, selectors.DefaultSelector() as selector:
        for number in range(count):
            connection = stack.enter_context(socket.create_connection(("127.0.0.1", port)))
            selector.register(connection, selectors.EVENT_READ, (number, connection))
        end = time.monotonic() + SECONDS
        for key in selector.get_map().values():
            key.data[1].sendall(b"GET /large HTTP/1.1\r\nHost: bench\r\n\r\n")
        while (left := end - time.monotonic()) > 0:
            for key, _events in selector.select(left):
                number, connection = key.data
                received[number] += len(connection.recv(1 << 20))
    return received


def main() -> None:
    with harness.scratch() as folder:
        with open(folder / "large", "wb") as large:
            large.truncate(2 * SECONDS * max(RATES.values()))
        with harness.nginx(f"server {{ listen 127.0.0.1:PORT; root {folder}; sendfile on; }}", None) as origin:
            for rate, per_second in RATES.items():
                rules = f"upstream: {origin.url}\nworkers: 2\nlimits: [{{name: pace, per: ip, bandwidth: {rate}}}]"
                for count in 1, 50:
                    with harness.gateway(rules, core=None) as gateway:
                        received = download(gateway.port, count)
                    share = sum(received) / count
                    print(f"{rate:12} {count:2} at once: {sum(received) / (per_second * SECONDS):.1%} of the rate; "
                          f"each got {min(received) / share:.1%} to {max(received) / share:.1%} of an equal share")


if __name__ == "__main__":
    main()
