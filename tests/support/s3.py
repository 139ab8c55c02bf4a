"""A real S3 server on loopback, and a proxy in front of it that injects faults."""

import http.client
import itertools
import os
import socket
import threading
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
import s3_server
from support.machine import need

numbers = itertools.count()


def minio_prefix():
    need(prefix := os.environ.get("GRADMARK_MINIO"), "./check installs MinIO, and sets GRADMARK_MINIO")
    return Path(prefix)


@dataclass
class Bucket:
    """`url` is for gradmark. The rest looks at the bucket through boto3, and never through the proxy."""

    endpoint: str
    name: str
    client: object

    @classmethod
    def at(cls, endpoint, **options):
        import boto3

        keys = {"aws_access_key_id": s3_server.ACCESS_KEY, "aws_secret_access_key": s3_server.SECRET_KEY}
        client = boto3.client("s3", endpoint_url=endpoint, region_name=s3_server.REGION, **keys, **options)
        client.create_bucket(Bucket=(name := f"bucket-{next(numbers)}"))
        return cls(endpoint, name, client)

    @property
    def url(self):
        return f"s3://{self.name}"

    def sizes(self, prefix=""):
        pages = self.client.get_paginator("list_objects_v2").paginate(Bucket=self.name, Prefix=prefix)
        return {entry["Key"]: entry["Size"] for page in pages for entry in page.get("Contents", [])}

    def get(self, key):
        return self.client.get_object(Bucket=self.name, Key=key)["Body"].read()

    def put(self, key, content):
        self.client.put_object(Bucket=self.name, Key=key, Body=content)

    def put_folder(self, folder, prefix):
        for file in Path(folder).rglob("*"):
            if file.is_file():
                self.put(f"{prefix}/{file.relative_to(folder)}", file.read_bytes())

    def open_uploads(self, key):
        """MinIO lists them for a whole key only."""
        return self.client.list_multipart_uploads(Bucket=self.name, Prefix=key).get("Uploads", [])


@dataclass
class Request:
    command: str
    path: str
    headers: http.client.HTTPMessage
    # Whether the real server has done with it.
    is_served: bool = False


class Forwarder(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *_):
        pass

    def answer(self, status, headers, content):
        self.send_response_only(status)
        for name, value in headers:
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(content)

    def forward(self):
        proxy = self.server
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        with proxy.lock:
            proxy.seen.append(request := Request(self.command, self.path, self.headers))
            fault = proxy.fault_for(request)
        if isinstance(fault, tuple):
            return self.answer(fault[0], [("Content-Length", len(fault[1]))], fault[1])
        upstream = http.client.HTTPConnection(proxy.upstream, timeout=60)
        upstream.request(self.command, self.path, body, dict(self.headers))
        reply = upstream.getresponse()
        content = reply.read()
        upstream.close()
        request.is_served = True
        headers = [pair for pair in reply.getheaders() if pair[0].lower() not in ("transfer-encoding", "connection")]
        if reply.getheader("Content-Length") is None:
            headers.append(("Content-Length", len(content)))
        if fault != "silence":
            self.answer(reply.status, headers, content[: len(content) // 2] if fault else content)
        if fault in ("stall", "silence"):
            proxy.ending.wait(120)
        self.close_connection = fault is not None
        return None

    do_GET = do_HEAD = do_PUT = do_POST = do_DELETE = forward


class FaultyProxy(ThreadingHTTPServer):
    """`fault_for(request)` gives None, an error(), or "cut" or "stall" for half a body, or "silence" for no answer."""

    request_queue_size = socket.SOMAXCONN

    def __init__(self, endpoint):
        super().__init__(("127.0.0.1", 0), Forwarder)
        self.upstream = endpoint.removeprefix("http://")
        self.fault_for = lambda request: None
        self.seen, self.lock, self.ending = [], threading.Lock(), threading.Event()

    def handle_error(self, *_):
        """Clients hang up on what they no longer need."""

    @staticmethod
    def error(status, code, message="injected"):
        return status, f"<Error><Code>{code}</Code><Message>{message}</Message></Error>".encode()


@pytest.fixture(scope="session")
def s3_endpoint(tmp_path_factory):
    with s3_server.minio(minio_prefix(), tmp_path_factory.mktemp("minio")) as endpoint:
        yield endpoint


@pytest.fixture
def s3(s3_endpoint, monkeypatch):
    """An empty Bucket. Whatever the test starts has the variables for it."""
    for name in filter(s3_server.is_proxy_setting, list(os.environ)):
        monkeypatch.delenv(name)
    monkeypatch.setenv("AWS_ENDPOINT_URL", s3_endpoint)
    return Bucket.at(s3_endpoint)


@pytest.fixture
def s3_proxy(s3, monkeypatch):
    """Whatever the test starts reaches `s3` through this FaultyProxy."""
    with FaultyProxy(s3.endpoint) as proxy:
        threading.Thread(target=proxy.serve_forever, args=[0.02], daemon=True).start()
        monkeypatch.setenv("AWS_ENDPOINT_URL", f"http://127.0.0.1:{proxy.server_port}")
        yield proxy
        proxy.ending.set()
        proxy.shutdown()
