"""What the benchmarks of calls to models share."""
import contextlib
import json
import sys

import harness

PATH = "/v1/chat/completions"


def origin() -> contextlib.AbstractContextManager[harness.Server]:
    port = harness.free_port()
    return harness.server([sys.executable, str(harness.ROOT / "scripts/benchmarks/llm_origin.py"), str(port)], port,
                          harness.LOAD_CORE)


def chat(prompt: str, **members: object) -> bytes:
    call: dict[str, object] = {"model": "small", **members, "messages": [{"role": "user", "content": prompt}]}
    return json.dumps(call, ensure_ascii=False).encode()


def request(body: bytes, user: str = "ada") -> bytes:
    head = f"POST {PATH} HTTP/1.1\r\nHost: llm\r\nAuthorization: Bearer {user}\r\nContent-Length: {len(body)}\r\n\r\n"
    return head.encode() + body
