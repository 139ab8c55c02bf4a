#!/bin/sh
# The image's arguments are gradmark's, unless they are the command line of an old manifest.
case ${1:-} in
  python | python3 | sh | bash | mpirun | gradmark | */* | *.py | *.sh) exec "$@" ;;
  *) exec gradmark "$@" ;;
esac
