"""Creates a conda environment with py-rattler, on machines that have no conda.

Usage: create_environment.py ENVIRONMENT_YML PREFIX PACKAGE_CACHE
"""

from __future__ import annotations

import asyncio
import os
import sys
from pathlib import Path

from rattler import MatchSpec, VirtualPackage, install, solve


def list_under(key: str, text: str) -> list[str]:
    """Returns a top-level list of one of our own environment files; a bare Python has no YAML parser."""
    items = []
    section = ""
    for raw in text.splitlines():
        line = raw.split("#")[0].rstrip()
        if line and not line[0].isspace():
            section = line.split(":")[0]
        elif section == key and line.lstrip().startswith("- "):
            items.append(line.lstrip()[2:])
    return items


async def create(spec: Path, prefix: Path, package_cache: Path) -> None:
    text = spec.read_text(encoding="utf-8")
    channels = [name for name in list_under("channels", text) if name != "nodefaults"]
    # The strict grammar refuses the short forms that conda takes, such as "fmt=12".
    wanted = [MatchSpec(item, strict=False) for item in list_under("dependencies", text)]
    records = await solve(channels, wanted, virtual_packages=VirtualPackage.detect())
    await install(records, prefix, cache_dir=package_cache, show_progress=False)


if __name__ == "__main__":
    asyncio.run(create(*map(Path, sys.argv[1:])))
    # rattler's worker threads can crash an interpreter that is shutting down, after the work is done.
    os._exit(0)
