"""Runs a program as an unknown user, with a read-only root, no home and only the files that it is given."""

import json
import os

from support.machine import BUILD, finish, start

PREFIX = (BUILD / "env").resolve()
# Other tests get an empty cache. These use the one that the build came from.
CACHE = {"GRADMARK_CACHE": str(PREFIX.parent.parent)}
# GRADMARK_TRY="train mnist-mlp --steps 2" is quicker, while working on the packaging itself.
TRIAL = os.environ.get("GRADMARK_TRY", "suite quick").split()


def run(program, *arguments, **options):
    return finish(start(*arguments, program=program, **options), timeout=3600).stdout


def sandbox(mounts, user=54321):
    """The words that go before a command. It has no network, unless `mounts` has --share-net."""
    apart = ["--unshare-all", "--die-with-parent", "--uid", user, "--gid", 0, "--clearenv"]
    system = ["--proc", "/proc", "--dev", "/dev", "--ro-bind", "/sys", "/sys", "--tmpfs", "/tmp", "--chdir", "/tmp"]
    return ["bwrap", *apart, *system, *mounts, "--remount-ro", "/"]


def inside(mounts, *command):
    return run(*sandbox(mounts), *command)


def assert_it_measures(mounts, *program):
    measured = json.loads(inside(mounts, *program, *TRIAL, "--json"))
    assert {result["status"] for result in measured} == {"valid"}
