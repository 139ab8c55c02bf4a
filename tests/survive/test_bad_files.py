"""Malformed and oversized files are refused by name and limit, within a cap on memory and CPU time."""

import json
import os
import struct
from pathlib import Path

import pytest
from support.machine import ROOT, gradmark, not_sanitized
from support.onnx import field, onnx_model

pytestmark = not_sanitized
# The time is there only to end a loop that would never end.
CAPPED = ["prlimit", "--as=1500000000", "--cpu=30"]
RESULT = ROOT / "tests/report/schema-1.json"
COMMANDS = {
    "bad.safetensors": ["infer", "mnist-mlp", "--weights", "bad.safetensors"],
    "bad.onnx": ["infer", "bad.onnx"],
    "config.json": ["infer", "llama", "--config", "config.json"],
    "suite.yaml": ["suite", "suite.yaml"],
    "prices.csv": ["report", RESULT, "--prices", "prices.csv"],
    "prices.yaml": ["report", RESULT, "--prices", "prices.yaml"],
    "vms.csv": ["report", RESULT, "--prices", "vms.csv", "--instance", "n1+T4:1"],
    "result.json": ["report", "result.json"],
    "old.log": ["report", "old.log"],
    "flags.txt": ["tf_cnn_benchmarks", "--flagfile=flags.txt"],
    "config.sh": ["lambda", "x", "all", 1, "--config", "config.sh"],
}


def refusal(name):
    said = gradmark(*COMMANDS[name], under=CAPPED, code=2).stderr
    assert name in said
    assert len(said) < 10_000
    return said


@pytest.mark.parametrize(
    ("name", "limit"),
    [
        ("bad.safetensors", "16 MB"),
        ("bad.onnx", "2 GB"),
        ("config.json", "1.00 MB"),
        ("suite.yaml", "1.00 MB"),
        ("prices.csv", "64.0 MB"),
        ("prices.yaml", "1.00 MB"),
        ("result.json", "256 MB"),
        ("old.log", "256 MB"),
        ("flags.txt", "1.00 MB"),
        ("config.sh", "1.00 MB"),
    ],
)
def test_a_huge_file_is_refused_unread(name, limit):
    Path(name).write_bytes(struct.pack("<Q", 1 << 31))
    os.truncate(name, 1 << 32)
    assert limit in refusal(name)


@pytest.mark.parametrize("name", COMMANDS)
def test_noise_or_a_pipe_is_refused(name):
    Path(name).write_bytes(bytes(range(256)) * 4)
    refusal(name)
    Path(name).unlink()
    os.mkfifo(name)
    assert "not a regular file" in refusal(name)


def header(text):
    return struct.pack("<Q", len(text)) + text.encode() + bytes(4)


def keys(count, form):
    return "".join(form % number for number in range(count))


def one_tensor(shape):
    return header(json.dumps({"a": {"dtype": "F32", "shape": shape, "data_offsets": [0, 4]}}))


LEAST = '{"schema":1,"status":"failed","case":{%s}}'
CATALOGUE = "InstanceType,AcceleratorName,AcceleratorCount,Price\n"
# Small files that would take gigabytes or hours, or be misread.
SWELLING = {
    "many tensors": ("bad.safetensors", lambda: header("{" + keys(1_100_000, '"%d":{},')), "1,000,000 values"),
    "fractional shape": ("bad.safetensors", lambda: one_tensor([1.5]), "whole numbers"),
    "long shape": ("bad.safetensors", lambda: one_tensor([2] * 500_000), "which is not"),
    "empty nodes": ("bad.onnx", lambda: onnx_model("Add", [1, 4], field(1, b"") * 20_000_000), "256 MB"),
    "many axes": ("bad.onnx", lambda: onnx_model("Add", [1] * 33), "32 axes"),
    "huge batch": ("bad.onnx", lambda: onnx_model("Add", [1 << 62, 4]), "10^10"),
    "huge weights": ("bad.onnx", lambda: onnx_model("Add", [1], field(5, field(1, 10**12) + field(2, 1))), "10^12"),
    "many keys": ("config.json", lambda: "{" + keys(90_000, '"%d":0,') + '"":0}', "20,000 values"),
    "deep config": ("config.json", lambda: "[" * 100_000, "32 levels"),
    "stray comma": ("suite.yaml", lambda: ",", "stray comma"),
    "deep suite": ("suite.yaml", lambda: "[" * 100_000, "not YAML"),
    "long value": ("suite.yaml", lambda: f"label: {'a' * 900_000}\nrepeat: 9999\ncases: [train: ncf]", "4,096"),
    "aliased value": (
        "suite.yaml",
        lambda: f"name: &a {'1,' * 2000}1\ncases: [{'{train: ncf, batch: *a},' * 9000}]",
        "1 MB",
    ),
    "shared models": ("suite.yaml", lambda: f"train: [{'ncf,' * 9000}]\ncases: [{'{},' * 9000}]", "10,000 cases"),
    "wide row": ("prices.csv", lambda: "label,spot\na" + "," * 60_000_000, "10,000 characters"),
    "many rows": ("prices.csv", lambda: "label,spot\n" + "a,1\n" * 15_000_000, "2,000,000 cells"),
    "long heading": ("prices.csv", lambda: f"label,{'a' * 9000}\n" + "a,1\n" * 900_000, "64 MB"),
    "many systems": ("prices.csv", lambda: "label,spot\n" + keys(200_000, "a%d,1\n"), "10,000 systems"),
    "shared keys": ("prices.yaml", lambda: keys(5000, "k%d: 1\n") + f"systems: [{'{},' * 20_000}]", "2,000,000"),
    "many pairs": ("vms.csv", lambda: CATALOGUE + "n1,,,1\n,T4,1,1\n" * 20_000, "1,000,000 ways"),
    "empty objects": ("result.json", lambda: "[" + "{}," * 20_000_000, "2,500,000 objects"),
    "many values": ("result.json", lambda: '{"schema":[' + "0," * 11_000_000, "10,000,000 values"),
    "many results": ("result.json", lambda: "[" + f"{LEAST % ''}," * 500_000, "50,000 results"),
    "wrapping batch": ("result.json", lambda: LEAST % '"batch":4294967297', "batch is not a whole number"),
    "fractional batch": ("result.json", lambda: LEAST % '"batch":1.5', "batch is not a whole number"),
    "empty lines": ("old.log", lambda: "\n" * 50_000_000, "5,000,000 lines"),
    "many result lines": ("old.log", lambda: f"gradmark-result: {LEAST % ''}\n" * 500_000, "50,000 results"),
    "many totals": ("old.log", lambda: "total images/sec: 1\ntotal images/sec: 9\n" * 500_000, "10,000 runs"),
    "many rates": ("old.log", lambda: "DLL t - iter_unit : a train_throughput : 1\n" * 900_000, "10,000 runs"),
    "many flags": ("flags.txt", lambda: "--xla\n" * 100_000, "10,000 lines"),
    "long variables": ("config.sh", lambda: f"a={'x' * 4000}\nb=({'$a ' * 300_000})", "1 MB"),
}


@pytest.mark.parametrize("kind", SWELLING)
def test_a_file_that_would_swell_is_refused(kind):
    name, make, limit = SWELLING[kind]
    content = make()
    Path(name).write_bytes(content.encode() if isinstance(content, str) else content)
    assert limit in refusal(name)
    Path(name).unlink()
