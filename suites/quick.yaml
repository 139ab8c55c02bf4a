summary: a first look at a machine, in under 3 minutes on two cores
defaults:
  duration: 6s
  timeout: 10m
cases:
  - {train: resnet50, data: sample, engine: [tuned, torch], warmup: 1, duration: 12s}
  - {infer: resnet50, engine: [tuned, torch]}
  - {train: bert-base, engine: torch, sequence-length: 128}
  - {train: imdb-bilstm, engine: torch, duration: 3s}
