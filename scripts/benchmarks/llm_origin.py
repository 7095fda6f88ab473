"""A model's API on loopback for the benchmarks, as a program: llm_origin.py PORT.

A chat completion uses all of its `max_tokens`. A stream has that many events, `X-Pause` seconds apart.
"""
import asyncio
import re
import sys

INPUT_TOKENS = 10
EVENT = (b'data: {"id":"chatcmpl-0123456789abcdefghijklmnopqrs","object":"chat.completion.chunk",'
         b'"created":1893456000,"model":"small","service_tier":"default","system_fingerprint":"fp_0123456789",'
         b'"choices":[%s],"usage":%s}\n\n')
WORD = EVENT % (b'{"index":0,"delta":{"content":" word"},"logprobs":null,"finish_reason":null}', b"null")


def number(pattern: bytes, text: bytes) -> float:
    found = re.search(pattern, text, re.I)
    return float(found[1]) if found else 0


def chunk(data: bytes) -> bytes:
    return b"%x\r\n%s\r\n" % (len(data), data)


async def answer(head: bytes, body: bytes, writer: asyncio.StreamWriter) -> None:
    output = int(number(rb'"max_tokens": ?(\d+)', body))
    usage = b'{"prompt_tokens":%d,"completion_tokens":%d}' % (INPUT_TOKENS, output)
    if b'"stream"' not in body:
        reply = b'{"choices":[{"finish_reason":"length"}],"usage":%s}' % usage
        writer.write(b"HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\n%s" % (len(reply), reply))
        return
    writer.write(b"HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\nTransfer-Encoding: chunked\r\n\r\n")
    pause = number(rb"x-pause: ([\d.]+)", head)
    for _ in range(output if pause else 1):
        writer.write(chunk(WORD) * (1 if pause else output))
        await asyncio.sleep(pause)
    writer.write(chunk(EVENT % (b"", usage)) + chunk(b"data: [DONE]\n\n") + chunk(b""))


async def serve_connection(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    try:
        while True:
            head = await reader.readuntil(b"\r\n\r\n")
            unread = int(number(rb"content-length: (\d+)", head))
            # The members that matter come first.
            start = await reader.readexactly(min(unread, 4096))
            unread -= len(start)
            while unread:
                unread -= len(await reader.readexactly(min(unread, 1 << 18)))
            await answer(head, start, writer)
    except (asyncio.IncompleteReadError, ConnectionError):
        writer.close()


async def serve(port: int) -> None:
    await (await asyncio.start_server(serve_connection, "127.0.0.1", port, backlog=4096, limit=1 << 20)).serve_forever()


asyncio.run(serve(int(sys.argv[1])))
