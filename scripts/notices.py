"""The licences of other people's code that a package of gradmark holds."""

from __future__ import annotations

from collections.abc import Iterable
from pathlib import Path

from runtime import Package, PackagingError, packages_of

# Headers, scripts and static libraries that end up inside the executables, and so leave no trace for the loader.
COMPILED_IN = ("asio", "cli11", "cuda-nvml-dev", "libarchive", "libboost-headers", "nlohmann_json", "vega-lite-cli")
OPENING = """Third-party software in gradmark

gradmark itself is under the Apache License 2.0, in LICENSE. It is built from the conda packages below. Each package
holds the recipe that it was built by, in info/recipe, which names its source code and any patches. Shared libraries
are separate files, and may be replaced.
"""


def licence_files(package: Package, prefix: Path) -> dict[str, Path]:
    folder = package.unpacked / "info" / "licenses"
    files = {str(file.relative_to(folder)): file for file in sorted(folder.rglob("*")) if file.is_file()}
    files |= {name: prefix / name for name in package.files if name.startswith("share/licenses/")}
    # Vega's script has its dependencies, such as D3, inside it.
    if package.name == "vega-lite-cli":
        files |= {name: prefix / name for name in package.files if Path(name).name.lower().startswith("license")}
    # GCC's libraries come with their exception, but not with the licence that it amends.
    if "GCC-exception" in package.licence:
        files["COPYING3"] = packages_of(prefix)["ld_impl_linux-64"].unpacked / "info" / "licenses" / "COPYING3"
    if not package.unpacked.is_dir() or not all(file.is_file() for file in files.values()):
        raise PackagingError(
            f"the licence of {package.name} has gone from the package cache, {package.unpacked.parent}",
            f"delete {prefix}, and it will be fetched again",
        )
    if not files:
        raise PackagingError(f"{package.name} comes with no licence text", "say in scripts/notices.py where it is")
    return files


def notices(prefix: Path, bundled: Iterable[Package]) -> str:
    known = packages_of(prefix)
    packages = sorted({*bundled, *(known[name] for name in COMPILED_IN)}, key=lambda package: package.name)
    parts = [OPENING, *(f"  {package.name} {package.version}: {package.licence}" for package in packages)]
    first_with: dict[str, str] = {}
    for package in packages:
        # A mirror's address may hold a password, so only the file is named.
        parts.append(f"\n{'=' * 100}\n{package.name} {package.version} (conda-forge, {Path(package.url).name})")
        for name, file in licence_files(package, prefix).items():
            text, place = file.read_text(encoding="utf-8", errors="replace"), f"{name} of {package.name}"
            first = first_with.setdefault(text, place)
            parts.append(f"\n--- {name}\n{text if first == place else f'The same as {first}, above.'}")
    return "\n".join(parts) + "\n"
