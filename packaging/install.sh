#!/usr/bin/env bash
# Builds gradmark and installs it with its libraries. The checkout and the cache can be deleted afterwards.
#   packaging/install.sh [PREFIX]   into PREFIX/lib/gradmark, with links in bin and share (default: ~/.local)
set -euo pipefail

script=$(readlink -f "${BASH_SOURCE[0]}")
root=${script%/*/*}
if (($# > 1)) || [[ ${1:-} == -* || -z ${1:-${HOME:-}} ]]; then sed -n '2,3s/^# \?//p' "$script" >&2 && exit 2; fi
# shellcheck source=scripts/setup.sh
source "$root/scripts/setup.sh"

prefix=$(realpath -m -- "${1:-$HOME/.local}")
home=$prefix/lib/gradmark
links=(bin/gradmark share/man/man1/gradmark.1 share/bash-completion/completions/gradmark.bash
  share/zsh/site-functions/_gradmark share/fish/vendor_completions.d/gradmark.fish)

# Before the build, which is long. Only what this script made is ever replaced.
other="move it away, or choose another prefix"
[[ ! -e $home || -e $home/.installed ]] || die "$home is there, and was not made by this script" "$other"
for link in "${links[@]}"; do
  if [[ -e $prefix/$link || -L $prefix/$link ]] && [[ $(readlink "$prefix/$link") != "$home/$link" ]]; then
    die "$prefix/$link is there, and was not made by this script" "$other"
  fi
done
for path in lib/gradmark "${links[@]}"; do need_writable "$prefix/${path%/*}" "choose a prefix of yours, such as ~/.local"; done

scratch=$(mktemp -d "$prefix/lib/.gradmark-XXXXXX")
trap 'rm -rf "$scratch"' EXIT
"$root/packaging/package.sh" folder "$scratch/new" >/dev/null
touch "$scratch/new/.installed"
if [[ -e $home ]]; then mv "$home" "$scratch/old"; fi
mv "$scratch/new" "$home"
for link in "${links[@]}"; do ln -sfn "$home/$link" "$prefix/$link"; done

say "installed $prefix/bin/gradmark"
[[ :$PATH: == *":$prefix/bin:"* ]] || say "add $prefix/bin to your PATH"
