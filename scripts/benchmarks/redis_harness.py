"""What the Redis benchmarks share: a server on loopback, and readings of it and of a gateway."""
import contextlib
import re
import subprocess
import urllib.request
from collections.abc import Iterator
from dataclasses import dataclass

import harness


@contextlib.contextmanager
def redis(core: int | None = harness.LOAD_CORE) -> Iterator[harness.Server]:
    port = harness.free_port()
    with harness.scratch() as folder:
        command = ["redis-server", "--bind", "127.0.0.1", "--port", str(port), "--save", "", "--dir", str(folder)]
        with harness.server(command, port, core) as running:
            yield running


def redis_info(server: harness.Server, field: str) -> int:
    command = ["redis-cli", "-h", "127.0.0.1", "-p", str(server.port), "info"]
    output = subprocess.run(command, check=True, capture_output=True, text=True).stdout
    return int(re.findall(rf"^{field}:(\d+)", output, re.M)[0])


@dataclass
class Node:
    server: harness.Server
    admin_port: int

    def metric(self, name: str) -> float:
        with urllib.request.urlopen(f"http://127.0.0.1:{self.admin_port}/metrics") as reply:
            return float(re.findall(rf"^headgate_{name} (\S+)", reply.read().decode(), re.M)[0])


@contextlib.contextmanager
def node(rules: str, core: int | None) -> Iterator[Node]:
    admin_port = harness.free_port()
    with harness.gateway(f"admin: 127.0.0.1:{admin_port}\n{rules}", core) as running:
        yield Node(running, admin_port)


def shared_store(server: harness.Server) -> str:
    """With a timeout that holds even while the load has the cores that Redis needs."""
    return f"store: {{redis: {{url: 'redis://127.0.0.1:{server.port}', timeout: 2s}}}}\n"
