"""Runs MinIO on loopback, for the tests and the benchmarks."""

from __future__ import annotations

import os
import socket
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

ACCESS_KEY = "dummy-access-key"
SECRET_KEY = "dummy-secret-key"
REGION = "us-east-1"


def is_proxy_setting(name: str) -> bool:
    return name.lower() in ("http_proxy", "https_proxy", "all_proxy")


def client_variables(endpoint: str) -> dict[str, str]:
    """With these, and no proxy or other AWS_ variable, a client contacts nothing but the endpoint."""
    return {
        "AWS_ENDPOINT_URL": endpoint,
        "AWS_ACCESS_KEY_ID": ACCESS_KEY,
        "AWS_SECRET_ACCESS_KEY": SECRET_KEY,
        "AWS_REGION": REGION,
        "AWS_EC2_METADATA_DISABLED": "true",
        "AWS_CONFIG_FILE": os.devnull,
        "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
    }


@contextmanager
def minio(prefix: Path, folder: Path) -> Iterator[str]:
    """Yields its URL once it listens. It speaks TLS if FOLDER/certs holds public.crt and private.key."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
    variables = {
        "HOME": str(folder),
        "MINIO_ROOT_USER": ACCESS_KEY,
        "MINIO_ROOT_PASSWORD": SECRET_KEY,
        "MINIO_SITE_REGION": REGION,
        "MINIO_UPDATE": "off",
        "MINIO_BROWSER": "off",
        "MINIO_CALLHOME_ENABLE": "off",
        "AWS_EC2_METADATA_DISABLED": "true",
    }
    folder.mkdir(parents=True, exist_ok=True)
    command = [f"{prefix}/bin/minio", "server", "--address", f"127.0.0.1:{port}", "--certs-dir", f"{folder}/certs"]
    with (folder / "log").open("w") as log:
        process = subprocess.Popen([*command, f"{folder}/objects"], env=variables, stdout=log, stderr=log)
    try:
        deadline = time.monotonic() + 120
        # It prints its address when it is ready.
        while "API:" not in (said := (folder / "log").read_text(encoding="utf-8")):
            with suppress(subprocess.TimeoutExpired):
                process.wait(0.05)
            if process.returncode is not None or time.monotonic() > deadline:
                raise RuntimeError(f"MinIO did not start:\n{said}")
        yield f"{'https' if (folder / 'certs/public.crt').exists() else 'http'}://127.0.0.1:{port}"
    finally:
        process.kill()
        process.wait()
