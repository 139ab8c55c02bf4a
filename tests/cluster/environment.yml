# A real Kubernetes API server, for ./check --full.
name: gradmark-kubernetes
channels:
  - conda-forge
  - nodefaults
dependencies:
  - kubernetes-server=1.34
  - kubernetes-client=1.34
  - etcd
  - openssl
