summary: language models, from 135M to 70B, as far as they fit this machine
fitted: true
defaults:
  timeout: 30m
cases:
  - {train: llama-135m}
  - {train: llama-1b}
  - {name: train llama-8b with LoRA, train: llama-8b, lora: 16, recompute: true, sequence-length: 2048}
  - {train: llama-8b, shard: full, recompute: true, sequence-length: 2048}
  - {name: train llama-70b with LoRA, train: llama-70b, lora: 16, shard: full, recompute: true, sequence-length: 2048}
  - {train: llama-70b, shard: full, recompute: true, sequence-length: 2048}
  - {infer: [llama-135m, llama-1b, llama-8b, llama-70b], concurrency: [1, 16]}
