# A real S3 server, for the tests and benchmarks of s3:// paths.
name: gradmark-minio
channels:
  - conda-forge
  - nodefaults
dependencies:
  - minio-server=2025.01
