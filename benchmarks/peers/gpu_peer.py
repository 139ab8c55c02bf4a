"""gradmark's models on one GPU in PyTorch, as a careful user would tune them; and what `gradmark probe` times."""

import argparse
import sys
from collections.abc import Callable
from typing import Any

import timing
import torch
from torch import nn
from torch.nn.functional import cross_entropy

# The vocabulary, width, inner width, layers, heads and key heads.
LLAMAS = {"llama-135m": (49152, 576, 1536, 30, 9, 3), "llama-1b": (128256, 2048, 8192, 16, 32, 8)}
BERTS = {"bert-base": (768, 12), "bert-large": (1024, 24)}
# The model, what gives its loss or in inference its output, and how many of its unit a step handles.
Built = tuple[nn.Module, Callable[[], torch.Tensor], int]


def causal_model(name: str) -> Any:
    import transformers

    if name == "gpt2":
        return transformers.GPT2LMHeadModel(transformers.GPT2Config())
    vocabulary, width, inner, depth, heads, key_heads = LLAMAS[name]
    config = transformers.LlamaConfig(
        vocab_size=vocabulary,
        hidden_size=width,
        intermediate_size=inner,
        num_hidden_layers=depth,
        num_attention_heads=heads,
        num_key_value_heads=key_heads,
        tie_word_embeddings=True,
    )
    return transformers.LlamaForCausalLM(config)


def language_model(args: argparse.Namespace) -> Built:
    model = causal_model(args.model)
    tokens, labels = torch.randint(model.config.vocab_size, (2, args.batch, args.sequence_length))

    def loss() -> torch.Tensor:
        return cross_entropy(model(tokens, use_cache=False).logits.float().flatten(0, 1), labels.flatten())

    return model, loss, tokens.numel()


def bert(args: argparse.Namespace) -> Built:
    import transformers

    width, depth = BERTS[args.model]
    config = transformers.BertConfig(
        hidden_size=width, num_hidden_layers=depth, num_attention_heads=width // 64, intermediate_size=4 * width
    )
    model = transformers.BertForQuestionAnswering(config)
    tokens = torch.randint(config.vocab_size, (args.batch, args.sequence_length))
    starts, ends = torch.randint(args.sequence_length, (2, args.batch))
    return model, lambda: model(tokens, start_positions=starts, end_positions=ends).loss, args.batch


def image_classifier(args: argparse.Namespace) -> Built:
    import torchvision

    is_inception = args.model == "inception3"
    name = {"vit-b16": "vit_b_16", "inception3": "inception_v3"}.get(args.model, args.model)
    model = torchvision.models.get_model(name, **({"aux_logits": False, "init_weights": False} if is_inception else {}))
    side = 299 if is_inception else 224
    model.to(memory_format=torch.channels_last)
    images = torch.randn(args.batch, 3, side, side).contiguous(memory_format=torch.channels_last)
    labels = torch.randint(1000, (args.batch,))
    if args.mode == "train":
        return model, lambda: cross_entropy(model(images), labels), args.batch
    # Autocast would cast the weights again in every step.
    if args.precision == "bf16":
        model, images = model.bfloat16(), images.bfloat16()
    return model, lambda: model(images), args.batch


def model_job(args: argparse.Namespace) -> timing.Job:
    trains = args.mode == "train"
    is_language_model = args.model == "gpt2" or args.model in LLAMAS
    with torch.device(args.device):
        build = language_model if is_language_model else bert if args.model in BERTS else image_classifier
        model, forward, units = build(args)
    model.train(trains)
    if args.compile:
        # Inductor takes minutes over a CPU's code, which a rehearsal has no use for.
        options: dict[str, Any] = {"freezing": not trains, "triton.cudagraphs": True}
        on_gpu = args.device == "cuda"
        forward = torch.compile(forward, options=options) if on_gpu else torch.compile(forward, backend="eager")
    optimizer = (
        torch.optim.SGD(model.parameters(), 1e-3, momentum=0.9, weight_decay=1e-4, fused=True)
        if args.model.startswith(("resnet", "inception"))
        else torch.optim.AdamW(model.parameters(), 1e-5, fused=True)
    )
    last = [torch.zeros(())]

    def step() -> float:
        torch.compiler.cudagraph_mark_step_begin()
        mixes = trains and args.precision == "bf16"
        with torch.set_grad_enabled(trains), torch.autocast(args.device, torch.bfloat16, enabled=mixes):
            answer = forward()
        if trains:
            answer.backward()
            optimizer.step()
            optimizer.zero_grad()
        last[0] = answer.detach()
        return 0

    def wait() -> None:
        if not last[0].isfinite().all():
            sys.exit("the model diverged, so its speed means nothing")

    def resume() -> None:
        if args.device == "cuda":
            torch.cuda.reset_peak_memory_stats()
        # The allocator must have its blocks again.
        step()
        wait()

    parameters = sum(parameter.numel() for parameter in model.parameters())
    peak = torch.cuda.max_memory_reserved if args.device == "cuda" else timing.peak_bytes
    return timing.Job(step, units, parameters, wait, resume, torch.cuda.empty_cache, peak)


def generation_job(args: argparse.Namespace) -> timing.Job:
    """A step answers a batch of prompts with as many tokens again. On a GPU, a static cache has generate() compile."""
    with torch.device(args.device):
        model = causal_model(args.model).to(torch.bfloat16 if args.precision == "bf16" else torch.float32).eval()
        prompts = torch.randint(model.config.vocab_size, (args.batch, args.sequence_length))
    model.generation_config.eos_token_id = None
    options = {"max_new_tokens": args.sequence_length, "do_sample": False, "cache_implementation": "static"}

    def step() -> float:
        tokens = model.generate(prompts, attention_mask=torch.ones_like(prompts), **options).cpu()
        if tokens.numel() != 2 * prompts.numel():
            sys.exit("the replies are not as long as was asked")
        return 0

    return timing.Job(step, prompts.numel(), sum(parameter.numel() for parameter in model.parameters()))


def peak_job(args: argparse.Namespace) -> timing.Job:
    """`--batch` is the side of the matrices. The arrays have as many values as one of them."""
    on_gpu = args.device == "cuda"
    values = torch.arange(args.batch**2, dtype=torch.float32, device=args.device).sin_()
    matrix = values.view(args.batch, -1).to(torch.bfloat16 if args.precision == "bf16" else torch.float32)
    other, total, host = values.clone(), values.clone(), torch.zeros(args.batch**2, pin_memory=on_gpu)
    works: dict[str, tuple[Callable[[], object], int]] = {
        "product": (lambda: matrix @ matrix.T, 2 * args.batch**3),
        "sum": (lambda: torch.add(values, other, out=total), 3 * values.nbytes),
        "upload": (lambda: total.copy_(host, non_blocking=True), host.nbytes),
    }
    work, amount = works[args.mode]

    def step() -> float:
        work()
        return 0

    return timing.Job(step, amount, wait=torch.cuda.synchronize if on_gpu else lambda: None)


if __name__ == "__main__":
    parser = timing.options(__doc__, "train", "infer", "generate", "product", "sum", "upload")
    parser.add_argument("--compile", action="store_true", help="with CUDA graphs, and frozen in inference")
    parser.add_argument("--device", default="cuda", choices=["cuda", "cpu"])
    arguments = parser.parse_args()
    torch.backends.cudnn.benchmark = True
    torch.backends.cudnn.allow_tf32 = False
    jobs = {"train": model_job, "infer": model_job, "generate": generation_job}
    timing.run(jobs.get(arguments.mode, peak_job), arguments)
