summary: the small jobs, where a CPU can be the better buy
defaults:
  train: [mnist-mlp, mnist-cnn, cifar10-cnn, imdb-bilstm, imdb-fasttext, char-lstm]
  engine: torch
  precision: fp32
  duration: 10s
  no-oversubscribe: true
  timeout: 10m
cases:
  - {device: cpu, threads: [1, 2, 4, 8, 16, 32, 64]}
  - {device: cuda}
