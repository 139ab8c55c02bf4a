#!/usr/bin/env python3
"""Inference on an ONNX file (see `torch_peer.py export`) in ONNX Runtime or OpenVINO, with their telemetry off."""

import argparse
import os
import sys
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np
import timing


def onnxruntime_job(args: argparse.Namespace, images: Any) -> timing.Job:
    if args.precision != "fp32":
        sys.exit("ONNX Runtime's CPU provider has no bf16 convolution")
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = len(os.sched_getaffinity(0))
    options.add_session_config_entry("session.set_denormal_as_zero", "1")
    session = onnxruntime.InferenceSession(args.onnx, options, providers=["CPUExecutionProvider"])
    return timing.Job(lambda: float(session.run(None, {"images": images})[0][0, 0]), args.batch)


def quantized(file: str, images: Any) -> str:
    """The same model with QuantizeLinear nodes, which OpenVINO runs in int8. Weights have a scale for each channel."""
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    from onnxruntime import quantization

    target = Path(file).with_suffix(".int8.onnx")
    if not target.exists():
        batches = iter([{"images": images}])
        reader = SimpleNamespace(get_next=lambda: next(batches, None))
        unsigned = quantization.QuantType.QUInt8
        quantization.quantize_static(file, target, reader, per_channel=True, activation_type=unsigned)
    return str(target)


def openvino_job(args: argparse.Namespace, images: Any) -> timing.Job:
    # Merely importing OpenVINO sends an event, unless this module cannot be imported.
    sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]
    import openvino

    # Left alone, it takes bf16 wherever the CPU has it.
    precision = openvino.Type.bf16 if args.precision == "bf16" else openvino.Type.f32
    file = quantized(args.onnx, images) if args.precision == "int8" else args.onnx
    hints = {"INFERENCE_PRECISION_HINT": precision, "PERFORMANCE_HINT": "THROUGHPUT" if args.throughput else "LATENCY"}
    model = openvino.Core().compile_model(file, "CPU", hints)
    if not args.throughput:
        request = model.create_infer_request()
        request.set_input_tensor(openvino.Tensor(images))
        return timing.Job(lambda: float(request.infer(share_outputs=True)[0][0, 0]), args.batch)

    queue = openvino.AsyncInferQueue(model)
    for request in queue:
        request.set_input_tensor(openvino.Tensor(images))

    def step() -> float:
        # A batch for each stream, so that none stands idle at the end.
        for _ in range(len(queue)):
            queue.start_async()
        return 0

    return timing.Job(step, args.batch * len(queue), wait=queue.wait_all)


def job(args: argparse.Namespace) -> timing.Job:
    images = np.random.default_rng(0).standard_normal((args.batch, 3, 224, 224), np.float32)
    return (onnxruntime_job if args.runtime == "onnxruntime" else openvino_job)(args, images)


if __name__ == "__main__":
    parser = timing.options(__doc__, "infer")
    parser.add_argument("--onnx", required=True, metavar="FILE")
    parser.add_argument("--runtime", default="onnxruntime", choices=["onnxruntime", "openvino"])
    parser.add_argument("--throughput", action="store_true", help="OpenVINO: several batches at once")
    timing.run(job, parser.parse_args())
