"""Good inputs for each parser of parsers.cpp and typed_files.cpp."""

import gzip
import io
import json
import struct
import tarfile
from pathlib import Path

from PIL import Image
from support.machine import ROOT, gradmark
from support.onnx import FLOAT, INT64, node, onnx_graph, onnx_model, value


def image(form):
    picture = Image.linear_gradient("L").resize((16, 16)).convert("RGB") if form == "JPEG" else Image.new("P", (5, 3))
    picture.save(stored := io.BytesIO(), form)
    return stored.getvalue()


def shard():
    Path("set/0").mkdir(parents=True)
    Path("set/0/a.jpg").write_bytes(image("JPEG"))
    gradmark("data", "convert", "set", "shards")
    return Path("shards/train-00000-of-00001").read_bytes()


def tar(form):
    with tarfile.open(fileobj=(stored := io.BytesIO()), mode="w", format=form) as archive:
        for name, content in [("0.cls", b"1"), ("0.jpg", image("JPEG")), ("d" * 100 + "/1.png", image("PNG"))]:
            (header := tarfile.TarInfo(name)).size = len(content)
            archive.addfile(header, io.BytesIO(content))
        return stored.getvalue() + bytes(1024)


def as_json(value):
    return json.dumps(value, separators=(",", ":")).encode()


def safetensors():
    header = as_json({"a": {"dtype": "F16", "shape": [2], "data_offsets": [0, 4]}})
    return [struct.pack("<Q", len(header)) + header + bytes(4)]


def checkpoint_index():
    piece = {"name": "w", "type": "F32", "shape": [2, 1, 1, 3], "first": 1, "count": 4, "channels_last": True}
    files = [{"bytes": 4112, "pieces": [piece | {"offset": 4096, "crc32c": 7}]}]
    return [as_json({"gradmark_checkpoint": 1, "folder": "step-00000001-0a1b2c3d", "training": {}, "files": files})]


def results():
    whole = json.loads((ROOT / "tests/report/schema-1.json").read_text())
    least = {"schema": 1, "status": "valid", "case": {"batch": 2}, "throughput": {"value": 1.5}, "steps": [{"at": 1}]}
    return [as_json(whole), as_json([least, least]), b"[pod] gradmark-result: " + as_json(least) + b"\n"]


def decoder():
    inputs = [
        value("x", INT64, ["batch", "new"]),
        value("x_lengths", INT64, ["batch"]),
        value("mask", FLOAT, ["2*batch", "past + new//2 - 1"]),
        value("key", FLOAT, [2, "batch", "past"]),
    ]
    return onnx_graph([node("Concat", "mask key", "y", axis=1)], inputs, [value("y", FLOAT)])


LLAMA = {"vocab_size": 99, "hidden_size": 32, "intermediate_size": 64, "num_hidden_layers": 2, "num_attention_heads": 4}
ROPE = {"rope_type": "llama3", "factor": 8.0, "original_max_position_embeddings": 64}
MIXTURE = {
    "model_type": "qwen3_moe",
    "num_experts": 4,
    "num_experts_per_tok": 2,
    "moe_intermediate_size": 8,
    "mlp_only_layers": [0],
}
WINDOWS = {
    "model_type": "qwen2",
    "num_key_value_heads": 2,
    "use_sliding_window": True,
    "layer_types": ["sliding_attention", "full_attention"],
}
CLUSTER = {"cluster": {"chief": ["c:1"], "worker": ["w:1"], "ps": ["p:1"]}, "task": {"type": "worker", "index": 0}}

SEEDS = {
    "tfrecord": lambda: [(one := shard()) * 2, gzip.compress(one)],
    "example": lambda: [shard()[12:-4]],
    "image": lambda: [image("JPEG"), image("PNG")],
    "idx": lambda: [struct.pack(">II8xIIII8x", 0x801, 2, 0x803, 2, 2, 2)],
    "cifar": lambda: [bytes(3073)],
    "webdataset": lambda: [tar(tarfile.GNU_FORMAT), (pax := tar(tarfile.PAX_FORMAT)), gzip.compress(pax)],
    "webdataset-names": lambda: [b"a/0.cls 1\na/0.x.JPG b\n__m__/a.b c\n._1.png\n1.png\n1.cls -2\n1.cls 3"],
    "brace-range": lambda: [b"a-{008..11}/{2..1}{b}.tar"],
    "s3-reply": lambda: [
        b'<?xml version="1.0"?><ListBucketResult xmlns="a"><Prefix/><IsTruncated>true</IsTruncated><Contents>'
        b"<Key>a&amp;&#34;&#xfc;</Key><Owner><ID>1</ID></Owner></Contents>"
        b"<CommonPrefixes><Prefix>b/</Prefix></CommonPrefixes></ListBucketResult>"
    ],
    "s3-url": lambda: [b"bucket/a/b", b"a.b"],
    "s3-endpoint": lambda: [b"http://127.0.0.1:9000/s3/", b"HTTPS://[::1]"],
    "safetensors": safetensors,
    "checkpoint-index": checkpoint_index,
    "labels": lambda: [b"n01440764\nn01443537\n", "a,n01440764\nb 3".encode("utf-16")],
    "hosts": lambda: [b"gpu[008-010,15],r[0-1]n[1-2]"],
    "tf-config": lambda: [as_json(CLUSTER)],
    "flag-file": lambda: [
        b"--batch_size=0x10\n// note\n-model\nvgg16\n--noxla\n--undefok=a\n--a\n\xe2\x80\x93momentum=1e-1\n--"
    ],
    "argparse": lambda: [b"--mode=train --batch 8 --use_cosine --lr_init 0.1 --dali"],
    "lambda-config": lambda: [
        b'N=4\nPyTorch_SSD_AMP_PARAMS=( a --batch-size "${N}" `b` $(c) ) # d\nNUM_GPU=$N\n'
        b"declare -A BATCH_SIZE_FIX=( [PyTorch_SSD_AMP]='8' )\nsource v/fix.sh\nPyTorch_SSD_AMP_PARAMS[2]=3"
    ],
    "log": lambda: [
        b"Model:       vgg16\nBatch size:  8 global\n4 per device\nNum batches: 9\n"
        b"Devices:     ['/task:1/gpu:0']\nAccuracy @ 1 = 1\ntotal images/sec: 5.0\n",
        b"DLL t - PARAMETER iter_unit : batch  mode : train \nNum GPUs 2\n"
        b'DLLL {"step": [], "data": {"eval_throughput": 1}}',
        b"/data/bert_base/bert_base\nPARAMETER steps : 3\ne2e_train_time : 2  training_sequences_per_second : 9\n",
        b"(device:GPU:0 with 9 MB) -> (device: 0, name: T4, pci bus id: 0)\nModel:       vgg16\nBatch size:  8 global\n"
        b"Devices:     ['/gpu:0']\nRunning warm up\nCompiled cluster using XLA\nModel:       vgg16\n"
        b"Batch size:  4 global\n1 (jitter = 0.0)\tnan\ntotal images/sec: 5.00\ntotal images/sec: 5",
        b"Done benchmarking. Average images/sec: 5 \nDone benchmarking. Average images/sec: 6 \n"
        b"Training performance = 11 FPS\nfinal_loss : nan\n",
    ],
    "nccl-log": lambda: [b"INFO Channel 00/0 : 0[0] -> 8[0] via NET/IB/0", b"a.cc:2 NCCL WARN Call  failed"],
    "frame": lambda: [b"GMK1\x0b\0\0\0\xa1\x64type\x64beat"],
    "result": results,
    "onnx": lambda: [onnx_model("MatMul", ["batch", "length", 4]), onnx_model("MatMul", [2, 4]), decoder()],
    "onnx-shapes": lambda: [shapes + b"\n" + decoder() for shapes in (b"x=Nx8,past=0,x_lengths==3", b"batch=none")],
    "data-sheets": lambda: [
        b"A 1:\n  memory_gib: 2.5\n  multiprocessors: 4\n  source: s\n"
        b"B: &b {memory_gib: 8, memory_gb_per_second: 9, fp32: 1, bf16: null, source: s}\nC: *b\n"
    ],
    "gpu-profile": lambda: [b"A100 SXM 80 GB", b"grid_a100-2-10c", b"RTX4090 24"],
    "llama-config": lambda: [
        as_json(LLAMA),
        as_json(LLAMA | {"rope_scaling": ROPE, "tie_word_embeddings": True}),
        as_json(LLAMA | MIXTURE),
        as_json(LLAMA | WINDOWS),
        as_json({"model_type": "gpt2", "n_layer": 2, "n_inner": 8}),
    ],
    "shard-index": lambda: [as_json({"metadata": {"total_size": 4}, "weight_map": {"w": "./a.safetensors"}})],
    "suite": lambda: [
        b"name: a\nversion: 1\ndefaults: &d {steps: 2}\nlimits: {drift: 0.1}\ncases:\n- train: lenet\n  reference: 2\n"
        b"  matrix: {batch: [1, 2], precision: 'fp32,bf16'}\n- {infer: [lenet, ncf], matrix: *d, price: 2/gpu}\n",
        b"checks: [inventory, links]\nexpect: 2x8xH100 SXM 80GB\nfloors: {all-reduce across nodes: 300 GB/s}\n"
        b"together: 1m\ncases:\n- {train: lenet, at-least: '2,500 images/s', tag: [a=1, b=2]}\n",
        b"cases:\n- {checkpoint: lenet, to: x, at-least: 2 GB/s}\n- {probe: all-gather, ranks: 2}\n",
    ],
    "reply": lambda: [
        b': ping\r\n\r\ndata: {"choices":[{"delta":{"role":"assistant","content":"a"},"finish_reason":null}]}\r\n\r\n'
        b'data: {"choices":[{"delta":{"tool_calls":[1]},"finish_reason":"stop"}],"error":null}\n\nevent: message\n'
        b'data: {"usage":{"prompt_tokens":3,"completion_tokens":2,"prompt_tokens_details":{"cached_tokens":1}}}\n\n'
        b"data: [DONE]\n\n"
    ],
    "prompts": lambda: [
        b'{"prompt": "a\\u00e9", "id": 1}\n\n{"prompt": "b"}\n',
        as_json([{"conversations": [{"from": "gpt", "value": "a"}, {"from": "human", "value": "b"}]}, {"prompt": "c"}]),
    ],
    "endpoint": lambda: [b"http://127.0.0.1:8000/v1/", b"HTTPS://[::1]"],
    "prices-csv": lambda: [
        (ROOT / "docs/prices.example.csv").read_bytes(),
        'Label;On-demand (€/h)\r\n"a;b";1.234,5\r\n'.encode("cp1252"),
    ],
    "prices-yaml": lambda: [
        b"currency: USD\nsystems:\n- {label: a, on_demand: 3.06}\n- {label: b, purchase: 9000, lifetime: 36 months}\n",
        b"a: &p {spot: $1.5}\nb: *p\n",
    ],
    "catalogue": lambda: [
        b"InstanceType,AcceleratorName,AcceleratorCount,Price,SpotPrice,Region,AvailabilityZone\n"
        b"n1,,,0.5,0.1,us,us-a\n,T4,1.0,0.35,0.2,us,us-a\n"
    ],
}
