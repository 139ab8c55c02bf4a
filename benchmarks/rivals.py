"""The peers on a CPU, and their settings."""

import hashlib
import os
import sys
from dataclasses import dataclass
from functools import cache
from importlib import metadata
from pathlib import Path

from harness import PEER_VARIABLES, PEERS, cpu_fact, output_of
from warm_process import WarmProcess

PACKAGES = ("torch", "transformers", "tensorflow-cpu", "onnxruntime", "openvino")

# Each keeps what is freed, so that a step takes no page faults, and the first two ask for huge pages throughout.
ALLOCATORS = {
    "glibc": {
        "GLIBC_TUNABLES": "glibc.malloc.hugetlb=1:glibc.malloc.mmap_max=0:glibc.malloc.arena_max=1"
        f":glibc.malloc.trim_threshold={1 << 40}"
    },
    "jemalloc": {
        "LD_PRELOAD": f"{sys.prefix}/lib/libjemalloc.so",
        "MALLOC_CONF": "thp:always,metadata_thp:auto,oversize_threshold:0,dirty_decay_ms:-1,muzzy_decay_ms:-1",
    },
    "tcmalloc": {"LD_PRELOAD": f"{sys.prefix}/lib/libtcmalloc_minimal.so", "TCMALLOC_RELEASE_RATE": "0"},
}

AVX2 = {
    "ONEDNN_MAX_CPU_ISA": "AVX2",
    "ATEN_CPU_CAPABILITY": "avx2",
    "MKL_ENABLE_INSTRUCTIONS": "AVX2",
    "XLA_FLAGS": "--xla_cpu_max_isa=AVX2",
}


@dataclass(frozen=True)
class Work:
    """What gradmark and a peer both do in a round."""

    mode: str
    model: str
    batch: int
    steps: int
    precision: str = "fp32"
    sequence_length: int | None = None
    isa: str | None = None

    def arguments(self) -> list[object]:
        length = ["--sequence-length", self.sequence_length] if self.sequence_length else []
        return [self.mode, self.model, "--batch", self.batch, "--precision", self.precision, *length]

    def title(self) -> str:
        facts = [f"{self.mode} {self.model}", f"batch {self.batch}", self.precision, self.isa]
        return ", ".join(filter(None, facts))

    def samples(self) -> int:
        """Of a turn, in the model's unit."""
        counts_tokens = self.model.startswith(("gpt2", "llama"))
        return self.steps * self.batch * ((self.sequence_length or 1) if counts_tokens else 1)

    def narrows_cpu(self) -> bool:
        return self.isa == "avx2" and "avx512f" in cpu_fact("flags").split()


@dataclass(frozen=True)
class Rival:
    name: str
    script: str
    options: tuple[str, ...] = ()
    # Or does several batches for each step asked for.
    keeps_to_steps: bool = True


EAGER = Rival("PyTorch eager", "torch_peer.py", ("--fused",))
EAGER_NCHW = Rival("PyTorch eager, NCHW", "torch_peer.py", ("--fused", "--layout", "nchw"))
COMPILED = Rival("`torch.compile`", "torch_peer.py", ("--fused", "--compile"))
TENSORFLOW = Rival("TensorFlow", "tf_peer.py")
XLA = Rival("TensorFlow with XLA", "tf_peer.py", ("--xla",))
ONNX_RUNTIME = Rival("ONNX Runtime", "onnx_peer.py", ("--runtime", "onnxruntime"))
OPENVINO = Rival("OpenVINO, latency hint", "onnx_peer.py", ("--runtime", "openvino"))
OPENVINO_STREAMS = Rival(
    "OpenVINO, throughput hint", "onnx_peer.py", ("--runtime", "openvino", "--throughput"), keeps_to_steps=False
)


@cache
def versions() -> str:
    return ", ".join(f"{package} {metadata.version(package)}" for package in PACKAGES)


def digest(*facts: object) -> str:
    return hashlib.sha256(repr(facts).encode()).hexdigest()[:12]


def cache_for(work: Work) -> Path:
    """Compiled code and a heat's outcome hold only for one CPU and one set of versions."""
    cpu = cpu_fact("model name"), cpu_fact("flags"), len(os.sched_getaffinity(0)), work.narrows_cpu()
    folder = Path(os.environ["GRADMARK_CACHE"]) / "peers" / digest(cpu, versions())
    folder.mkdir(parents=True, exist_ok=True)
    return folder


def exported(work: Work) -> Path:
    file = cache_for(work) / f"{work.model}-{work.batch}.onnx"
    if not file.exists():
        command = [sys.executable, PEERS / "torch_peer.py", "export", work.model, "--batch", work.batch, "--onnx", file]
        output_of(command, **PEER_VARIABLES)
    return file


def peer_command(rival: Rival, work: Work) -> list[str]:
    file = ["--onnx", exported(work)] if rival.script == "onnx_peer.py" else []
    return [str(word) for word in (sys.executable, PEERS / rival.script, *work.arguments(), *rival.options, *file)]


def peer_variables(work: Work) -> dict[str, str]:
    compilers = {"TORCHINDUCTOR_CACHE_DIR": str(cache_for(work) / "inductor"), "CXX": f"{sys.prefix}/bin/g++"}
    return PEER_VARIABLES | compilers | (AVX2 if work.narrows_cpu() else {})


class Peer:
    """Starts when it is first needed."""

    def __init__(self, rival: Rival, allocator: str, work: Work, warmup: int) -> None:
        self.rival, self.allocator, self.work, self.warmup = rival, allocator, work, warmup
        self.name = f"{rival.name} ({allocator})"
        self.parameters: int | None = None
        self._process: WarmProcess | None = None

    def start(self) -> WarmProcess:
        if self._process is None:
            variables = peer_variables(self.work) | ALLOCATORS[self.allocator]
            # The loader would only warn, and the figure would carry the wrong allocator's name.
            if (library := variables.get("LD_PRELOAD")) and not Path(library).exists():
                raise RuntimeError(f"{library} is missing; remove {sys.prefix} to have it installed again")
            command = [*peer_command(self.rival, self.work), "--warmup", self.warmup]
            self._process = WarmProcess(self.name, command, variables)
            self._process.wait_until_warm()
        return self._process

    def rate(self, patience: float | None = None) -> float:
        """Times one round's steps. Raises TimeoutError, and ends the process, if they take over `patience` seconds."""
        try:
            answer = self.start().time(self.work.steps, patience)
        except TimeoutError:
            self.close()
            raise
        self.parameters = answer["parameters"]
        return float(answer["rate"])

    def close(self) -> None:
        if self._process is not None:
            self._process.close()
        self._process = None
