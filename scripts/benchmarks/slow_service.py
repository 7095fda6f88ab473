"""An upstream that works on only so many requests at once, and clients that keep it busy, on one event loop."""
import asyncio
import collections
import contextlib
import selectors
from collections.abc import AsyncIterator, Coroutine
from typing import Any, NamedTuple, TypeVar

WORK_SECONDS = 0.020
Result = TypeVar("Result")


class Timing(NamedTuple):
    ended: float
    seconds: float


class SlowService:
    """Each request takes WORK_SECONDS, and those beyond `capacity` wait inside it."""

    def __init__(self, capacity: int) -> None:
        self.capacity = capacity
        self.timings: list[Timing] = []
        # The same without the wait: a little over WORK_SECONDS, since timers fire late.
        self.work: list[Timing] = []
        self._at_work = 0
        self._connections: list[asyncio.Task[None]] = []
        self._backlog: collections.deque[tuple[float, asyncio.StreamWriter]] = collections.deque()

    async def listen(self) -> int:
        def accept(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
            self._connections.append(asyncio.create_task(self._serve(reader, writer)))

        self._server = await asyncio.start_server(accept, "127.0.0.1", 0, backlog=1024)
        return int(self._server.sockets[0].getsockname()[1])

    async def _serve(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with contextlib.suppress(asyncio.IncompleteReadError, ConnectionError):
            while await reader.readuntil(b"\r\n\r\n"):
                self._backlog.append((now(), writer))
                self._start_work()
        writer.close()

    def _start_work(self) -> None:
        while self._backlog and self._at_work < self.capacity:
            self._at_work += 1
            asyncio.get_running_loop().call_later(WORK_SECONDS, self._finish, now(), *self._backlog.popleft())

    def _finish(self, started: float, arrived: float, writer: asyncio.StreamWriter) -> None:
        self._at_work -= 1
        self.work.append(Timing(now(), now() - started))
        self._start_work()
        self.timings.append(Timing(now(), now() - arrived))
        if not writer.is_closing():
            writer.write(b"HTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\n")


@contextlib.asynccontextmanager
async def client(port: int, user: str, connections: int) -> AsyncIterator[list[Timing]]:
    """Until the block ends, each connection sends a request as soon as its last is answered. All must get 200."""
    timings: list[Timing] = []

    async def keep_asking() -> None:
        reader, writer = await asyncio.open_connection("127.0.0.1", port)
        with contextlib.closing(writer):
            while True:
                sent = now()
                writer.write(f"GET / HTTP/1.1\r\nHost: bench\r\nX-API-Key: {user}\r\n\r\n".encode())
                head = await reader.readuntil(b"\r\n\r\n")
                if not head.startswith(b"HTTP/1.1 200"):
                    raise RuntimeError(f"{user} got {head!r}")
                timings.append(Timing(now(), now() - sent))

    async with asyncio.TaskGroup() as group:
        tasks = [group.create_task(keep_asking()) for _ in range(connections)]
        yield timings
        for task in tasks:
            task.cancel()


def now() -> float:
    return asyncio.get_running_loop().time()


def between(timings: list[Timing], start: float, end: float) -> list[float]:
    return [timing.seconds for timing in timings if start <= timing.ended < end]


def run(work: Coroutine[Any, Any, Result]) -> Result:
    # epoll rounds timeouts up to a millisecond, which would lengthen the work and line the replies up.
    with asyncio.Runner(loop_factory=lambda: asyncio.SelectorEventLoop(selectors.SelectSelector())) as runner:
        return runner.run(work)
