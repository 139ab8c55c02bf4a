"""A server with OpenAI's streaming API on loopback, whose times and faults the tests choose."""

import json
import ssl
import threading
import time
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

# The requests that find out what a server takes.
FIRST = 2


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *_):
        pass

    def handle(self):
        with suppress(OSError):
            super().handle()

    def do_POST(self):
        self.body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.prompt = self.body["prompt"] if "prompt" in self.body else self.body["messages"][0]["content"]
        self.tokens = self.body.get("max_tokens") or self.body["max_completion_tokens"]
        with self.server.lock:
            self.number = len(self.server.seen)
            self.server.seen.append({"path": self.path, "headers": self.headers, "text": self.prompt} | self.body)
        self.server.script(self)

    def refuse(self, status, message="no", **headers):
        body = json.dumps({"error": {"message": message}}).encode()
        self.send_response(status)
        for name, value in (headers | {"Content-Length": len(body)}).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    def begin(self):
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.send_header("Transfer-Encoding", "chunked")
        self.end_headers()

    def write(self, text):
        self.wfile.write(b"%x\r\n%b\r\n" % (len(text.encode()), text.encode()))

    def event(self, **fields):
        self.write(f"data: {json.dumps(fields)}\n\n")

    def text(self, text, **choice):
        self.event(choices=[({"text": text} if "prompt" in self.body else {"delta": {"content": text}}) | choice])

    def end(self):
        self.write("data: [DONE]\n\n")
        self.write("")

    def answer(self, first=0.0, gap=0.002, in_chunk=1, tokens=None, usage=None, ends=True):
        """An empty chunk comes at once. A word is two tokens, and the template adds five."""
        tokens = tokens or self.tokens
        self.begin()
        self.text("")
        with self.server.slots:
            time.sleep(first)
            for made in range(0, tokens, in_chunk):
                time.sleep(gap if made else 0)
                self.text("é " * in_chunk)
        self.text("", finish_reason="length")
        counts = {"prompt_tokens": 5 + 2 * len(self.prompt.split()), "completion_tokens": tokens}
        self.event(choices=[], usage=counts | (usage or {}))
        if ends:
            self.end()


class Scripted(ThreadingHTTPServer):
    request_queue_size = 1024

    def __init__(self, script=Handler.answer, slots=10_000, certificate=None):
        """`script` answers a Handler. It generates for `slots` requests at once."""
        super().__init__(("127.0.0.1", 0), Handler)
        self.script, self.slots, self.lock, self.seen = script, threading.Semaphore(slots), threading.Lock(), []
        self.url = f"http{'s' if certificate else ''}://127.0.0.1:{self.server_port}/v1"
        if certificate:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(certificate)
            self.socket = context.wrap_socket(self.socket, server_side=True)
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()
