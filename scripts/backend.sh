# shellcheck shell=bash disable=SC2034
# Chooses the CPU or the CUDA variant: sets $backend, its $build folder, and $packages, the folder of its environment.yml.

: "${root:?}"
# Under WSL the driver has no device file of its own.
if [[ -e /dev/nvidiactl || -e /usr/lib/wsl/lib/libcuda.so.1 ]]; then backend=${GRADMARK_BACKEND:-cuda}; else backend=${GRADMARK_BACKEND:-cpu}; fi
case $backend in
  cpu) build=$root/build packages=$root ;;
  cuda) build=$root/build/cuda packages=$root/packaging/cuda ;;
  *) echo "error: GRADMARK_BACKEND is '$backend'; set it to cpu or cuda, or unset it" >&2 && exit 2 ;;
esac
