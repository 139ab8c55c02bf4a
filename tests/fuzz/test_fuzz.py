"""A short, seeded run of libFuzzer over our parsers, under AddressSanitizer and UBSan."""

import gzip
import io
import json
import struct
import subprocess
from pathlib import Path

import pytest
from PIL import Image
from support.machine import BUILD, gradmark


def seeds():
    """For each parser of parsers.cpp, in its order, some good inputs."""
    Path("set/0").mkdir(parents=True)
    Image.linear_gradient("L").resize((16, 16)).convert("RGB").save("set/0/a.jpg")
    gradmark("data", "convert", "set", "shards")
    shard = Path("shards/train-00000-of-00001").read_bytes()
    Image.new("P", (5, 3)).save(png := io.BytesIO(), "PNG")
    header = json.dumps({"a": {"dtype": "F16", "shape": [2], "data_offsets": [0, 4]}}).encode()
    return [
        [shard * 2, gzip.compress(shard)],
        [shard[12:-4]],
        [Path("set/0/a.jpg").read_bytes(), png.getvalue()],
        [struct.pack(">II8xIIII8x", 0x801, 2, 0x803, 2, 2, 2)],
        [bytes(3073)],
        [struct.pack("<Q", len(header)) + header + bytes(4)],
        [b"n01440764\nn01443537\n", "a,n01440764\nb 3".encode("utf-16")],
        [b"gpu[008-010,15],r[0-1]n[1-2]"],
        [
            json.dumps(
                {
                    "cluster": {"chief": ["c:1"], "worker": ["w:1"], "ps": ["p:1"]},
                    "task": {"type": "worker", "index": 0},
                }
            ).encode()
        ],
        [b"--batch_size=0x10\n// note\n-model\nvgg16\n--noxla\n--undefok=a\n--a\n\xe2\x80\x93momentum=1e-1\n--"],
        [b"--mode=train --batch 8 --use_cosine --lr_init 0.1 --dali"],
        [
            b'N=4\nPyTorch_SSD_AMP_PARAMS=( a --batch-size "${N}" `b` $(c) ) # d\nNUM_GPU=$N\n'
            b"declare -A BATCH_SIZE_FIX=( [PyTorch_SSD_AMP]='8' )\nsource v/fix.sh\nPyTorch_SSD_AMP_PARAMS[2]=3"
        ],
        [
            b"Model:       vgg16\nBatch size:  8 global\n4 per device\nNum batches: 9\n"
            b"Devices:     ['/task:1/gpu:0']\nAccuracy @ 1 = 1\ntotal images/sec: 5.0\n",
            b"DLL t - PARAMETER iter_unit : batch  mode : train \nNum GPUs 2\n"
            b'DLLL {"step": [], "data": {"eval_throughput": 1}}',
            b"/data/bert_base/bert_base\nPARAMETER steps : 3\ne2e_train_time : 2  training_sequences_per_second : 9",
        ],
        [b"GMK1\x0b\0\0\0\xa1\x64type\x64beat"],
    ]


@pytest.mark.parametrize("runs", [40_000, pytest.param(200_000, marks=pytest.mark.full)])
def test_parsers_survive_fuzzing(runs):
    Path("corpus").mkdir()
    for parser, inputs in enumerate(seeds()):
        for number, seed in enumerate(inputs):
            Path(f"corpus/{parser}-{number}").write_bytes(bytes([parser]) + seed)
    limits = ["-seed=1", f"-runs={runs}", "-max_len=4096", "-timeout=20", "-malloc_limit_mb=512"]
    done = subprocess.run(
        [BUILD / "fuzz/tests/gradmark-fuzz", "corpus", *limits],
        capture_output=True,
        text=True,
        errors="replace",
        check=False,
    )
    assert done.returncode == 0, done.stderr[-4000:]
    assert f"Done {runs} runs" in done.stderr
