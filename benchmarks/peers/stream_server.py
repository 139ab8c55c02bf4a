"""A scripted server that streams a token every 19 ms to each request, as fast as Python can. It prints its URL."""

import json
import select
import socket
import time
from collections import deque
from contextlib import suppress

GAP = 0.019
HEAD = b"HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\nTransfer-Encoding: chunked\r\n\r\n"


def chunk(text: str) -> bytes:
    return b"%x\r\n%b\r\n" % (len(text), text.encode())


def event(content: str, finish_reason: str | None = None, **more: object) -> bytes:
    """As long as vLLM's."""
    choice = {"index": 0, "delta": {"content": content}, "logprobs": None, "finish_reason": finish_reason}
    fields = {
        "id": "chatcmpl-" + 32 * "0",
        "object": "chat.completion.chunk",
        "created": 1700000000,
        "model": "scripted",
    }
    return chunk(f"data: {json.dumps(fields | {'choices': [choice]} | more)}\n\n")


def request_in(data: bytes) -> tuple[int, bytes] | None:
    """The tokens that it asks for and the end of its reply, once it is whole."""
    try:
        body = json.loads(data.partition(b"\r\n\r\n")[2])
    except ValueError:
        return None
    usage = {"prompt_tokens": len(body["messages"][0]["content"].split()), "completion_tokens": body["max_tokens"]}
    return body["max_tokens"], event(" word", "length", usage=usage) + chunk("data: [DONE]\n\n") + chunk("")


def main() -> None:
    listener = socket.create_server(("127.0.0.1", 0), backlog=4096)
    print(f"http://127.0.0.1:{listener.getsockname()[1]}/v1", flush=True)
    poller, token = select.epoll(), event(" word")
    poller.register(listener, select.EPOLLIN)
    peers: dict[int, tuple[socket.socket, bytearray]] = {}
    due: deque[tuple[float, socket.socket, int, bytes]] = deque()
    while True:
        for number, _ in poller.poll(max(0, due[0][0] - time.monotonic()) if due else 1):
            if number == listener.fileno():
                peer = listener.accept()[0]
                peer.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                peers[peer.fileno()] = (peer, bytearray())
                poller.register(peer, select.EPOLLIN)
                continue
            peer, data = peers[number]
            before = len(data)
            with suppress(OSError):
                data += peer.recv(1 << 16)
            if len(data) == before:
                peers.pop(number)[0].close()
            elif request := request_in(bytes(data)):
                data.clear()
                peer.sendall(HEAD)
                due.append((time.monotonic() + GAP, peer, *request))
        now = time.monotonic()
        while due and due[0][0] <= now:
            _, peer, left, end = due.popleft()
            with suppress(OSError):
                peer.sendall(token if left > 1 else end)
                if left > 1:
                    due.append((now + GAP, peer, left - 1, end))


if __name__ == "__main__":
    main()
