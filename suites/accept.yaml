summary: an acceptance test of a new server or cluster, with a certificate to sign
checks: [inventory, health, peaks, memory, links, silent-corruption]
together: 30m
limits: {outlier: 0.1, drift: 0.1}
cases:
  - {train: resnet50, duration: 1m}
  - {train: vit-b16, duration: 1m}
