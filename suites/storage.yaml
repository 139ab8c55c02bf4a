summary: reading --data cold and warm on 1 to 8 ranks, how many H100s it can feed, and checkpoints to --to
defaults:
  data: sample
  epochs: 1
  cache: [cold, warm]
  ranks: [1, 2, 4, 8]
  no-oversubscribe: true
cases:
  - train: [resnet50, resnet152]
  - {name: sizing, train: resnet50, emulate: h100, ranks: max, cache: cold, no-decode: true, no-oversubscribe: false}
  - {name: checkpoints, checkpoint: llama-1b, ranks: 8, steps: 3}
