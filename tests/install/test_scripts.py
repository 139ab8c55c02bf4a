"""The parts of building and packaging that are quick to try."""

import json
import os
import shutil
from pathlib import Path

import bundle
import notices
import pytest
import runtime
from support.machine import BUILD, ROOT, gradmark


@pytest.fixture
def prefix(tmp_path, monkeypatch):
    """An environment laid out like CUDA's. Each library is a text that lists what it needs."""
    monkeypatch.setattr(runtime, "needed_by", lambda file: file.read_text().split())
    Path("program").write_text("libtorch.so libc.so.6")
    prefix, cuda = tmp_path / "env", "targets/x86_64-linux/lib"
    add(prefix, "torch", {"lib/libtorch.so": "libdnn.so.9 libcuda.so.1", "include/torch.h": "", "lib/libtorch.a": ""})
    add(prefix, "dnn", {f"{cuda}/libdnn.so.9.1": "", "lib/libdnn.so.9": Path(f"../{cuda}/libdnn.so.9.1")})
    add(prefix, "compiler", {"bin/nvcc": "", "lib/libnvvm.so": "", "lib/stubs/libcuda.so.1": ""})
    return prefix


def add(prefix, name, files, depends=()):
    for path, content in files.items():
        (prefix / path).parent.mkdir(parents=True, exist_ok=True)
        (prefix / path).symlink_to(content) if isinstance(content, Path) else (prefix / path).write_text(content)
    record = {"name": name, "version": "1", "build": "0", "url": name, "files": list(files), "depends": depends}
    (prefix / "conda-meta").mkdir(exist_ok=True)
    (prefix / "conda-meta" / f"{name}.json").write_text(json.dumps(record | {"extracted_package_dir": name}))


def taken(prefix):
    return {file.name for file in runtime.runtime_of([Path("program")], prefix)}


def test_only_run_time_libraries_are_taken(prefix):
    assert taken(prefix) == {"libtorch.so", "libdnn.so.9", "libdnn.so.9.1"}


def test_plug_ins_are_taken_with_what_they_need_unless_they_cannot_load(prefix):
    add(prefix, "torch", {"lib/libtorch.so": "", "lib/a/good.so": "libjit.so", "lib/a/bad.so": "libabsent.so"})
    add(prefix, "jit", {"lib/libjit.so": "", "lib/libjit-builtins.so.1": ""})
    assert taken(prefix) == {"libtorch.so", "good.so", "libjit.so", "libjit-builtins.so.1"}


@pytest.mark.parametrize(
    ("needs", "depends", "wanted"),
    [("libabsent.so", [], "libtorch.so needs libabsent.so"), ("", ["__glibc >=2.34,<3"], "torch 1 needs __glibc")],
)
def test_what_would_not_start_is_refused(prefix, needs, depends, wanted):
    add(prefix, "torch", {"lib/libtorch.so": needs}, depends)
    with pytest.raises(runtime.PackagingError, match=wanted):
        taken(prefix)


def test_a_missing_licence_is_refused(prefix):
    torch = runtime.packages_of(prefix)["torch"]
    with pytest.raises(runtime.PackagingError, match="gone from the package cache"):
        notices.licence_files(torch, prefix)
    torch.unpacked.mkdir()
    with pytest.raises(runtime.PackagingError, match="no licence text"):
        notices.licence_files(torch, prefix)


@pytest.mark.parametrize(
    ("before", "after"),
    [(b"\0/old/a:/old/b\0/old\0z", b"\0/n/a:/n/b\0\0\0\0\0/n\0\0\0z"), (b"x=/old/a\n", b"x=/n/a\n"), (b"", b"")],
)
def test_a_prefix_is_moved_without_moving_the_rest_of_a_binary(before, after):
    (file := Path("file")).write_bytes(before)
    bundle.move_prefix(file, b"/old", b"/n")
    assert file.read_bytes() == after


@pytest.mark.parametrize("theirs", ["bin/gradmark", "lib/gradmark/notes.txt"])
def test_installing_replaces_nothing_of_the_users(theirs):
    (file := Path("prefix", theirs)).parent.mkdir(parents=True)
    file.write_text("mine")
    done = gradmark("prefix", program=ROOT / "packaging" / "install.sh", code=1)
    assert "was not made by this script" in done.stderr
    assert file.read_text() == "mine"


@pytest.mark.parametrize(
    ("words", "code", "wanted"),
    [
        ("package.sh", 2, "package.sh tarball [DIR]"),
        ("package.sh folder", 2, "package.sh folder NEW"),
        ("package.sh folder .", 1, ". is there already"),
        ("package.sh tarball file/out", 1, "cannot write to file/out"),
        ("install.sh --prefix", 2, "install.sh [PREFIX]"),
        ("install.sh file", 1, "cannot write to"),
    ],
)
def test_mistakes_are_found_before_any_build(words, code, wanted):
    Path("file").touch()
    script, *arguments = words.split()
    done = gradmark(*arguments, program=ROOT / "packaging" / script, code=code)
    assert wanted in done.stderr
    assert "building" not in done.stderr


def test_a_warning_stops_a_strict_build_even_after_a_users_build_let_it_pass(tmp_path):
    shutil.copytree(ROOT / "scripts", "scripts")
    Path("CMakeLists.txt").write_text(
        "cmake_minimum_required(VERSION 3.25)\nset(CMAKE_CXX_COMPILER_FORCED ON)\nproject(p CXX)\n"
        "add_library(gradmark OBJECT clean.cpp)\nadd_library(gradmark-worker OBJECT warns.cpp)\n"
    )
    Path("clean.cpp").write_text("int a;\n")
    Path("warns.cpp").write_text("#warning new in this compiler\n")

    def build(allowed, code):
        script = 'root=$PWD; source scripts/setup.sh; environment() { echo "$PREFIX"; }; build_targets'
        variables = {"GRADMARK_ALLOW_WARNINGS": allowed, "GRADMARK_BACKEND": "cpu", "PWD": str(tmp_path)}
        variables["PREFIX"] = os.path.realpath(BUILD / "env")
        return gradmark("-c", script, program="bash", env=variables, code=code).stderr

    build("1", 0)
    (clean,) = Path("build").rglob("clean.cpp.o")
    compiled = clean.stat().st_mtime_ns
    assert "new in this compiler" in build("", 1)
    assert clean.stat().st_mtime_ns == compiled
    Path("warns.cpp").write_text("not C++\n")
    assert "error" in build("1", 1)
