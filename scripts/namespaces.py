"""Network namespaces of our own, for tests and benchmarks. Each is removed when its block ends."""

import os
import shutil
import subprocess
import uuid
from collections.abc import Iterator
from contextlib import contextmanager

ADDRESSES = ("10.231.0.1", "10.231.0.2")


def available() -> bool:
    return os.geteuid() == 0 and shutil.which("ip") is not None and shutil.which("tc") is not None


def _run(*command: str) -> None:
    subprocess.run(command, check=True)


@contextmanager
def isolated() -> Iterator[list[str]]:
    """Yields the words that run a command in a namespace that has only loopback."""
    name = f"gradmark-{uuid.uuid4().hex[:8]}"
    _run("ip", "netns", "add", name)
    try:
        inside = ["ip", "netns", "exec", name]
        _run(*inside, "ip", "link", "set", "lo", "up")
        yield inside
    finally:
        _run("ip", "netns", "delete", name)


@contextmanager
def slow_loopback(rate: str) -> Iterator[list[str]]:
    with isolated() as inside:
        _run(*inside, "tc", "qdisc", "add", "dev", "lo", "root", "tbf", "rate", rate, "burst", "256kb", "limit", "8mb")
        yield inside


@contextmanager
def linked_pair() -> Iterator[tuple[list[str], list[str]]]:
    """Two namespaces with a cable between them. Each has an interface named `wire`, with one of ADDRESSES."""
    with isolated() as first, isolated() as second:
        _run(*first, "ip", "link", "add", "wire", "type", "veth", "peer", "name", "wire", "netns", second[-1])
        for inside, address in zip((first, second), ADDRESSES, strict=True):
            _run(*inside, "ip", "address", "add", f"{address}/24", "dev", "wire")
            _run(*inside, "ip", "link", "set", "wire", "up")
        yield first, second
