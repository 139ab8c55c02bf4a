"""Runs the commands of docs/recipes.md, at a small size and on stand-ins."""

import json
import re
import shlex
import subprocess
from contextlib import nullcontext
from pathlib import Path

import pytest
import yaml
from gpu.machines import STAND_IN, machine
from support.folders import with_config
from support.llama_server import llama_server
from support.machine import ROOT, finish, free_port, start

A100 = {"name": "NVIDIA A100-SXM4-40GB", "uuid": "GPU-10000000", "capability": 80, "memory_mib": 40960, "used_mib": 1}
SHORT = ["--steps", "2", "--warmup", "0"]
# The stand-in device is slow in 16 bits.
LIGHT = ["--precision", "fp32"]

# What each command gets added. One that is not here is not run.
ADDED = {
    "doctor": [],
    "selftest": [],
    "probe": [],
    "models": [],
    "report": [],
    "compare": [],
    "checkpoint": [],
    "data generate": ["--classes", "10"],
    "train": SHORT + LIGHT,
    "infer": SHORT + LIGHT,
    "share": SHORT + LIGHT,
    "launch tfjob": SHORT + LIGHT,
    "suite accept": ["--steps", "1", "--warmup", "0", "--image-size", "32", "--batch", "2", *LIGHT]
    + ["--only", "health,resnet50"],
    "suite cloud": [*SHORT, "--only", "mnist-mlp", "--threads", "1"],
    "tf_cnn_benchmarks": ["--num_batches=2", "--num_warmup_batches=1"],
}
# Values are replaced one by one, so that a misspelt one is not mended on the way.
SMALLER = {
    "--size": {"143GB": "4MB"},
    "--ranks": {"1,2,4,8": "1,2", "1,2,4": "1,2", "8": "2", "max": "max"},
    "--expect": {"8xH100 SXM": "1xA100"},
    # The search would go on for as long as the disk keeps up.
    "--emulate": {"h100": "1e9"},
    "--repeat": {"5": "2"},
    "--fail-slower": {"0.98": "0.01"},
    "--fail-memory": {"1.05": "2"},
    "--nodes": {"4": "2"},
    "--sequence-length": {"4096": "8"},
    "--prompt-tokens": {"128-1024": "2-4"},
    "--new-tokens": {"128": "2"},
    "--tpot-limit": {"100ms": "2s"},
    "--batch": {"1": "1", "32": "2", "32,256": "2,4", "128": "4"},
}
RENAMED = {"resnet50": "lenet", "--model=resnet50": "--model=lenet", "llama-8b": "lenet", "Qwen/Qwen3-8B": "./tiny"}

OLD_LOG = """TensorFlow:  1.15
Model:       lenet
Dataset:     imagenet (synthetic)
Mode:        training
SingleSess:  False
Batch size:  64 global
             64 per device
Devices:     ['/gpu:0']
Step\tImg/sec\ttotal_loss
total images/sec: 300.00
"""


class CannotRun(Exception):
    pass


def recipes_in(text):
    """Each heading, with the commands of all its code blocks."""
    return {
        section.splitlines()[0]: [
            words
            for block in re.findall(r"```\w*\n(.*?)```", section, re.DOTALL)
            for line in block.replace("\\\n", "").splitlines()
            if (words := shlex.split(line, comments=True))
        ]
        for section in f"\n{text}".split("\n## ")
        if "```" in section
    }


def made_small(words, storage):
    words = [storage if word == "/mnt/test" else word for word in words]
    name = next((name for name in ADDED if name.split() == words[: len(name.split())]), None)
    small = [
        SMALLER[before].get(word) if before in SMALLER else RENAMED.get(word, word)
        for before, word in zip(["", *words], words, strict=False)
    ]
    if name is None or None in small or any(word.startswith("/") for word in small):
        raise CannotRun(words)
    if name == "infer" and "--ttft-limit" in words:
        return (
            small + ["--requests", "4", "--warmup", "0"] + ([] if "--endpoint" in words else [*LIGHT, "--batch", "2"])
        )
    # One epoch of the small data set is short already.
    return small + (["--warmup", "0", "--batch", "8"] if "--epochs" in words else ADDED[name])


class Terminal:
    def __init__(self, gpus, endpoint=None, storage="test"):
        self.storage = storage
        self.gpus = gpus
        self.endpoint = endpoint
        self.pods = None
        self.logs = None

    def type(self, words):
        """Returns what the command printed, or wrote into a report."""
        words = [
            self.endpoint if before == "--endpoint" else word for before, word in zip(["", *words], words, strict=False)
        ]
        if words[-2:-1] == [">"]:
            Path(words[-1]).write_text(self.type(words[:-2]))
            return ""
        match words:
            case ["./gradmark", *arguments]:
                printed = finish(self.start(made_small(arguments, self.storage))).stdout
                return Path(words[words.index("-o") + 1]).read_text() if "-o" in words else printed
            case ["CUDA_VISIBLE_DEVICES=0", "./gradmark", *arguments]:
                return finish(self.start(made_small(arguments, self.storage), CUDA_VISIBLE_DEVICES="0")).stdout
            case ["grep", _, _]:
                return subprocess.run(words, capture_output=True, text=True, check=True).stdout
            case ["sudo", "nvidia-smi", *arguments]:
                return self.nvidia_smi(arguments)
            case ["kubectl", *arguments]:
                return self.kubectl(arguments)
        raise CannotRun(words)

    def start(self, arguments, **variables):
        if not self.gpus:
            return start(*arguments, env=variables | {"CUDA_VISIBLE_DEVICES": ""})
        # Stand-ins cannot exchange gradients, and two are too unequal for an acceptance test. Only sweeps see both.
        gpus, more = (self.gpus, ["--sync", "none"]) if "--ranks" in arguments else (self.gpus[:1], [])
        return start(
            *arguments, *more, program=STAND_IN, env=machine(*gpus) | {"STAND_IN_MEMORY": "1000000000"} | variables
        )

    def nvidia_smi(self, arguments):
        match arguments:
            case ["-i", "0", "-mig", "1"]:
                self.gpus[0] = self.gpus[0] | {"instances": []}
            case ["mig", "-i", "0", "-cgi", profiles, "-C"]:
                self.gpus[0]["instances"] += [
                    {"name": f"{A100['name']} MIG {profile}", "uuid": f"MIG-{i}0000000", "id": i, "sms": 28}
                    | {"memory_mib": 9984, "used_mib": 1}
                    for i, profile in enumerate(profiles.split(","))
                ]
            case _:
                raise CannotRun(arguments)
        return ""

    def kubectl(self, arguments):
        """As the operator would, with the pods on this machine's CPU."""
        match arguments:
            case ["apply", "-f", file]:
                job = yaml.safe_load(Path(file).read_text())
                self.pods = {job["metadata"]["name"]: job["spec"]["tfReplicaSpecs"]["Worker"]}
            case ["wait", "--for=condition=Succeeded", "--timeout=30m", job]:
                name = job.removeprefix("tfjob/")
                workers = self.pods[name]
                cluster = {"worker": [f"localhost:{free_port()}" for _ in range(workers["replicas"])]}
                processes = [
                    self.start(
                        workers["template"]["spec"]["containers"][0]["args"],
                        TF_CONFIG=json.dumps({"cluster": cluster, "task": {"type": "worker", "index": index}}),
                    )
                    for index in range(workers["replicas"])
                ]
                try:
                    self.logs = {f"{name}-worker-{i}": finish(process).stdout for i, process in enumerate(processes)}
                finally:
                    for process in processes:
                        process.kill()
            case ["logs", pod]:
                return self.logs[pod]
            case ["delete", "-f", file]:
                del self.pods[yaml.safe_load(Path(file).read_text())["metadata"]["name"]]
            case _:
                raise CannotRun(arguments)
        return ""


RECIPES = recipes_in((ROOT / "docs" / "recipes.md").read_text())

# The GPUs of each recipe's machine, and what it promises to show.
EXPECTED = {
    "Validate a GPU server": (
        [A100, A100 | {"uuid": "GPU-20000000"}],
        ["data sheet", "Incomplete", "Signature", "efficiency", "Published"],
    ),
    "Size MIG slices": ([A100], [r"lenet .* yes", "from 3 tenants at once", r"gain .*x the whole device"]),
    "Prove that storage is no bottleneck": (
        [],
        ["the speed of warm", "90% busy", "Cold against warm", "checkpoint every", "Utilisation of each rank"],
    ),
    "Catch regressions every night": ([], ["<testcase ", r"commit=1f2e3d[\s\S]*commit=9a8b7c"]),
    "Scale on Kubeflow": ([], [r" 2 +measured", r" 16 +projected"]),
    "Choose between cloud CPUs and GPUs": ([A100], ["-vm is fastest", "is cheapest", "the cheapest is"]),
    "Which GPUs for this fine-tune, and what will it cost?": (
        [],
        ["GPUs needed", "sent per rank per step", "per million tokens", "is cheapest", "are projected"],
    ),
    "Choose a GPU for serving": (
        [A100],
        [
            "requests/s keep p99 TTFT",
            "is cheapest, serving .* per million output tokens",
            "vllm serves .* that tuned got",
        ],
    ),
    "Move off tf_cnn_benchmarks": ([A100], [r"total images/sec: \d", r"300 .*imported"]),
}


@pytest.mark.parametrize("title", {**RECIPES, **EXPECTED})
def test_recipe(title):
    gpus, promises = EXPECTED[title]
    Path("old.log").write_text(OLD_LOG)
    with_config("tiny")
    with llama_server(Path()) if any("--endpoint" in words for words in RECIPES[title]) else nullcontext() as url:
        terminal = Terminal(list(gpus), url)
        shown = "\n".join(terminal.type(words) for words in RECIPES[title])
    assert [promise for promise in promises if not re.search(promise, shown)] == [], shown


def test_the_storage_recipe_on_s3(s3):
    title = "Prove that storage is no bottleneck"
    terminal = Terminal([], storage=f"{s3.url}/test")
    shown = "\n".join(terminal.type(words) for words in RECIPES[title])
    assert [promise for promise in [*EXPECTED[title][1], "first byte"] if not re.search(promise, shown)] == [], shown


@pytest.mark.parametrize(
    "line",
    [
        "helm install gradmark",
        "kubectl get pods",
        "./gradmark suite standard",
        "./gradmark data generate /mnt/test --size 1TB",
        "./gradmark data generate /mnt/other --size 143GB",
    ],
)
def test_a_command_that_is_not_known_fails(line):
    ((words,),) = recipes_in(f"## New\n```sh\n{line}\n```\n").values()
    with pytest.raises(CannotRun):
        Terminal([]).type(words)
