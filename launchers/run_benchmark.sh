#!/bin/sh
# Runs `gradmark lambda` under the file name of the tool that it replaces.
here=$(dirname "$(readlink -f "$0")")
# Installed, then in a checkout, then on the PATH.
for program in "$here/gradmark" "$here/../gradmark"; do
  if [ -f "$program" ]; then exec "$program" lambda "$@"; fi
done
exec gradmark lambda "$@"
