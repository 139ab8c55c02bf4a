#!/usr/bin/env bash
# Builds gradmark and packages it, and prints what it made. GRADMARK_BACKEND=cpu or cuda chooses the variant.
#   packaging/package.sh tarball [DIR]   a .tar.gz that needs only glibc 2.28, in DIR (default: dist)
#   packaging/package.sh conda [DIR]     a conda package, in the channel DIR/channel
#   packaging/package.sh folder NEW      what the tarball holds, as the folder NEW
set -euo pipefail

script=$(readlink -f "${BASH_SOURCE[0]}")
root=${script%/*/*}
case ${1:-}/$# in
  tarball/[12] | conda/[12] | folder/2) kind=$1 out=${2:-$root/dist} ;;
  *) sed -n '2,5s/^# \?//p' "$script" >&2 && exit 2 ;;
esac
# shellcheck source=scripts/setup.sh
source "$root/scripts/setup.sh"

if [[ $kind == folder ]]; then
  [[ ! -e $out ]] || die "$out is there already" "name a folder that does not exist yet"
  need_writable "$(dirname "$out")" "choose a folder of yours"
else
  need_writable "$out" "choose a folder of yours"
  # Not in build/, which an image's build does not see.
  if (($# == 1)); then echo '*' >"$out/.gitignore"; fi
fi
GRADMARK_ALLOW_WARNINGS=1 build_targets gradmark
tools=$(environment "$root/packaging")
use_toolchain "$tools"
if [[ $backend == cuda ]]; then export CONDA_OVERRIDE_CUDA=${CONDA_OVERRIDE_CUDA:-12.9}; fi
exec python -E -B "$root/scripts/package.py" "$kind" "$build" "$backend" "$out"
