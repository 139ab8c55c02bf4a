#!/usr/bin/env python3
"""Runs `gradmark tf_cnn_benchmarks` under the file name of the tool that it replaces."""

import os
import sys

here = os.path.dirname(os.path.realpath(__file__))
# Installed, then in a checkout, then on the PATH.
places = [os.path.join(here, "gradmark"), os.path.join(here, os.pardir, "gradmark")]
program = next((place for place in places if os.path.isfile(place)), "gradmark")
try:
    os.execvp(program, [program, "tf_cnn_benchmarks"] + sys.argv[1:])
except OSError as error:
    sys.exit("error: cannot run gradmark: " + str(error) + "\n       put it beside this file, or on the PATH")
