"""The server of language models beside llama.cpp, and the client beside a scripted server and guidellm."""

import json
import os
import random
import re
import socket
import subprocess
import sys
import time
import urllib.request
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from statistics import median

from harness import PEERS, Figures, Row, Settings, UnavailableError, alternate, gradmark, output_of

PROMPT, NEW = 128, 64
# The same blocks in llama.cpp, and the least ratio to it.
FORMATS = {"int8": ("Q8_0", 1.5), "int4": ("Q4_0", 1.2)}


def llama_cpp(program: str) -> Path:
    return Path(os.environ["GRADMARK_LLAMA_CPP"], "bin", program)


def gguf_file(model: str, kind: str, folder: Path) -> Path:
    plain, quantized = folder / f"{model}.gguf", folder / f"{model}-{kind}.gguf"
    if not plain.exists():
        output_of([llama_cpp("python"), PEERS / "write_gguf.py", model, plain])
    output_of([llama_cpp("llama-quantize"), plain, quantized, kind])
    return quantized


def beside_llama_cpp(model: str, settings: Settings) -> Iterator[Row]:
    """Both round a product's inputs to int8, unless `--weights-only` keeps ours in fp32."""
    threads = len(os.sched_getaffinity(0))
    program = settings.llama_bench or llama_cpp("llama-batched-bench")
    prefills: Figures = {}

    def ours(quantize: str, users: int) -> float:
        work = ["--quantize", quantize, "--precision", "fp32" if settings.weights_only else "int8"]
        load = ["--prompt-tokens", PROMPT, "--new-tokens", NEW, "--concurrency", users, "--requests", users]
        batching = gradmark("infer", model, *work, *load, "--warmup", 1, "--threads", threads)["batching"]
        prefills["ours"].append(batching["prefill_tokens_per_second"])
        return float(batching["decode_tokens_per_second"])

    def theirs(file: Path, users: int) -> float:
        # The first is its warm-up.
        load = ["-npp", PROMPT, "-ntg", NEW, "-npl", f"1,{users}", "-c", users * (PROMPT + NEW), "-t", threads]
        figures = json.loads(
            output_of([program, "-m", file, *load, "--output-format", "jsonl"]).strip().splitlines()[-1]
        )
        prefills["theirs"].append(figures["speed_pp"])
        return float(figures["speed_tg"])

    for quantize, (kind, least) in FORMATS.items():
        file = gguf_file(model, kind, settings.scratch)
        for users in (1, 16):
            prefills.update(ours=[], theirs=[])
            contenders = {"ours": partial(ours, quantize, users), "theirs": partial(theirs, file, users)}
            decodes = alternate(contenders, settings.rounds)
            for phase, rates in (("decode", decodes), ("prefill", prefills)):
                title = f"{model} in {quantize}, {users} at once: {phase} / llama.cpp's {kind}"
                yield Row(title, rates["ours"], rates["theirs"], "tokens/s", least)


@contextmanager
def running(command: Sequence[object], core: int) -> Iterator[subprocess.Popen[str]]:
    words = ["taskset", "--cpu-list", str(core), *map(str, command)]
    with subprocess.Popen(words, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as process:
        try:
            yield process
        finally:
            process.kill()


def two_cores() -> list[int]:
    if len(cores := sorted(os.sched_getaffinity(0))) < 2:
        raise UnavailableError("the client and the server need a core each")
    return cores[:2]


def client(settings: Settings) -> Iterator[Row]:
    own, other = two_cores()
    load = ["--rate", 500, "--new-tokens", 112, "--duration", "30s", "--warmup", 0]
    with running([sys.executable, PEERS / "stream_server.py"], other) as server:
        assert server.stdout
        url = server.stdout.readline().strip()
        found = [
            gradmark("infer", "scripted", "--endpoint", url, *load, under=["taskset", "--cpu-list", own])
            for _ in range(settings.rounds)
        ]
    streams = [got["serving"]["rate"] * got["generation"]["request_mean_ms"] / 1000 for got in found]
    chunks = [got["throughput"]["value"] for got in found]
    lags = [got["generation"]["send_lag_ms"]["p99"] for got in found]
    shares = [100 * got["generation"]["client_cpu_share"] for got in found]
    yield Row("the client: open streams, on average / 1,000", streams, [1000] * len(found), "", least=1)
    yield Row("the client: chunks / 50,000", chunks, [50_000] * len(found), "a second", least=1)
    yield Row("the client: p99 send lag / 5 ms", lags, [5] * len(found), "ms", most=1)
    yield Row("the client: its CPU / one core", shares, [100] * len(found), "%", most=0.9)


def wait_until_ready(url: str) -> None:
    for _ in range(600):
        with suppress(OSError), urllib.request.build_opener(urllib.request.ProxyHandler({})).open(f"{url}/health"):
            return
        time.sleep(0.1)
    raise RuntimeError("llama-server did not start")


def servers_medians(log: Path, count: int, new: int) -> dict[str, float]:
    """By llama-server's own clock, over its last `count` requests."""
    text = log.read_text()
    first, whole = (
        [float(time) for time in re.findall(rf"{name} time = +([\d.]+) ms", text)][-count:]
        for name in ("prompt eval", "total")
    )
    later = [(end - start) / (new - 1) for start, end in zip(first, whole, strict=True)]
    return {"TTFT": median(first), "TPOT": median(later), "E2E": median(whole)}


def beside_guidellm(settings: Settings) -> Iterator[Row]:
    """One user sends the same prompts through each client.

    The server's speed drifts by far more than 5%, so each median is taken over the server's own for those requests.
    """
    core = two_cores()[1]
    count, new, rng = 15, 32, random.Random(0)
    prompts, report, log = (settings.scratch / name for name in ("prompts.jsonl", "report.json", "log"))
    texts = ["".join(rng.choices("abcdefgh ", k=100)) for _ in range(count)]
    prompts.write_text("".join(json.dumps({"prompt": text, "output_tokens_count": new}) + "\n" for text in texts))
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    url = f"http://127.0.0.1:{port}"
    ratios: dict[str, Figures] = {name: {"ours": [], "theirs": []} for name in ("TTFT", "TPOT", "E2E")}

    def record(side: str, *medians: float) -> float:
        for (name, servers), own in zip(servers_medians(log, count, new).items(), medians, strict=True):
            ratios[name][side].append(own / servers)
        return medians[0]

    def ours() -> float:
        load = ["--prompts", prompts, "--verbatim", "--new-tokens", new, "--requests", count, "--warmup", 0]
        got = gradmark("infer", "m", "--endpoint", url, *load)["generation"]
        return record("ours", *(got[key]["p50"] for key in ("first_token_ms", "tpot_ms", "request_ms")))

    def theirs() -> float:
        options = {
            "--backend": f"kind=openai_http,target={url},model=m",
            "--profile": "kind=synchronous",
            "--constraint": f"kind=max_requests,count={count}",
            "--data": f"kind=json_file,path={prompts}",
            "--output": f"kind=json,path={report}",
        }
        words = [word for pair in options.items() for word in pair]
        # It hangs if it is kept to one core.
        command = ["timeout", 180, sys.executable, "-m", "guidellm", "run", *words, "--disable-console"]
        output_of(command, HF_HUB_OFFLINE="1")
        metrics = json.loads(report.read_text())["benchmarks"][0]["metrics"]
        # Its inter-token latency is what we call TPOT.
        scales = {"time_to_first_token_ms": 1, "inter_token_latency_ms": 1, "request_latency": 1000}
        return record("theirs", *(scale * metrics[key]["successful"]["median"] for key, scale in scales.items()))

    server = [llama_cpp("llama-server"), "--model", gguf_file("llama-135m", "Q8_0", settings.scratch), "--offline"]
    options = ["--host", "127.0.0.1", "--port", port, "--threads", 1, "--no-cache-prompt", "--log-file", log]
    with running([*server, *options], core):
        wait_until_ready(url)
        alternate({"ours": ours, "theirs": theirs}, settings.rounds)
    for name, sides in ratios.items():
        yield Row(
            f"median {name} on llama-server / guidellm's",
            sides["ours"],
            sides["theirs"],
            "of the server's own",
            0.95,
            1.05,
        )


COMPARISONS: dict[str, Callable[[Settings], Iterator[Row]]] = {
    "serve-135m": partial(beside_llama_cpp, "llama-135m"),
    "serve-1b": partial(beside_llama_cpp, "llama-1b"),
    "client": client,
    "guidellm": beside_guidellm,
}
