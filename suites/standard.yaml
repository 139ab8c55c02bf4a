summary: one model of each kind, and one score
# Any change to the cases needs a new version, since scores of two versions do not compare.
version: 1
defaults:
  engine: torch
  precision: fp32
  timeout: 20m
# Each reference is the rate of a nominal machine that does the case's arithmetic at 100 GFLOP/s.
cases:
  - {train: resnet50, batch: 32, reference: 4.12}
  - {train: ssd300, batch: 8, reference: 0.83}
  - {train: vit-b16, batch: 16, reference: 0.951}
  - {train: bert-base, batch: 8, reference: 0.472}
  - {train: gpt2, batch: 2, reference: 117}
  - {train: gnmt, batch: 64, reference: 261}
  - {train: tacotron2, batch: 8, reference: 689}
  - {train: ncf, batch: 65536, reference: 156000}
  - {train: mnist-cnn, batch: 128, reference: 1400}
  - {infer: llama-135m, concurrency: 8, prompt-tokens: 128, new-tokens: 64, reference: 139}
