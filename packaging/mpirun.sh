#!/bin/sh
# The tarball's own Open MPI. It has another name so as not to hide a cluster's mpirun.
runtime=$(dirname "$(dirname "$(readlink -f "$0")")")/runtime
export OPAL_PREFIX="$runtime" PRTE_PREFIX="$runtime" PMIX_PREFIX="$runtime"
exec "$runtime/bin/mpirun" "$@"
