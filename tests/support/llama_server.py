"""Starts conda-forge's llama-server on loopback, with a tiny model of random weights."""

import os
import subprocess
import urllib.request
from contextlib import contextmanager
from pathlib import Path

from support.machine import ROOT, free_port, need, wait_for, words


def is_ready(port):
    try:
        urllib.request.build_opener(urllib.request.ProxyHandler({})).open(f"http://127.0.0.1:{port}/health").close()
    except OSError:
        return False
    return True


@contextmanager
def llama_server(folder, *options):
    """Yields its URL."""
    need(prefix := os.environ.get("GRADMARK_LLAMA_CPP"), "./check installs llama.cpp, and sets GRADMARK_LLAMA_CPP")
    model, port = folder / "tiny.gguf", free_port()
    subprocess.run([Path(prefix, "bin/python"), ROOT / "benchmarks/peers/write_gguf.py", "tiny", model], check=True)
    usual = ["--host", "127.0.0.1", "--port", port, "--offline", "--threads", 1, "--parallel", 4, "--ctx-size", 2048]
    with (folder / "log").open("w") as log:
        process = subprocess.Popen(
            words(Path(prefix, "bin/llama-server"), "--model", model, *usual, *options), stderr=log
        )
    try:
        wait_for(lambda: process.poll() is not None or is_ready(port))
        assert process.poll() is None, (folder / "log").read_text()
        yield f"http://127.0.0.1:{port}/v1"
    finally:
        process.kill()
        process.wait()
