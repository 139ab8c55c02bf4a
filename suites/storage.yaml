summary: one epoch of --data, cold and warm, on 1, 2, 4 and 8 ranks
defaults:
  data: sample
  epochs: 1
  cache: [cold, warm]
  ranks: [1, 2, 4, 8]
  no-oversubscribe: true
cases:
  - train: [resnet50, resnet152]
