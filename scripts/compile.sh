#!/usr/bin/env bash
# CMake's compiler launcher. Every build passes -Werror, so that ./gradmark and ./check share their objects.
# With GRADMARK_ALLOW_WARNINGS, a file that fails only by that is compiled again without it. Its object is then
# listed in the build folder's `warned`, so that a strict build can throw it away.
[[ -n ${GRADMARK_ALLOW_WARNINGS:-} ]] || exec ccache "$@"

said=$(ccache "$@" 2>&1)
code=$?
if ((code == 0)) || [[ $said != *-Werror* ]]; then
  printf '%s' "${said:+$said$'\n'}" >&2
  exit "$code"
fi
previous=
for word in "$@"; do
  if [[ $previous == -o ]]; then printf '%s\n' "$word" >>warned; fi
  previous=$word
done
exec ccache "$@" -Wno-error
