summary: ResNet-50 and ResNet-152 on 1, 2, 4 and 8 ranks
defaults:
  ranks: [1, 2, 4, 8]
  no-oversubscribe: true
  timeout: 30m
# Their usual batches are 256 and 128, and are lowered where they do not fit.
cases:
  - train: [resnet50, resnet152]
