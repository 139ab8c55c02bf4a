summary: a new server, each device alone and then all together for 30 minutes
together: 30m
limits: {outlier: 0.1, drift: 0.1}
cases:
  - {train: resnet50, duration: 1m}
