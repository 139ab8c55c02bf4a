"""Shards that the webdataset package and GNU tar wrote, read by gradmark; and gradmark's, read by them."""

import gzip
import io
import json
import shutil
import subprocess
import tarfile
import zlib
from pathlib import Path

import pytest
from PIL import Image
from support.machine import TINY, gradmark, result

COUNT = 12


def picture(number, form="JPEG"):
    Image.effect_noise((40 + number, 40), 60).convert("RGB").save(stored := io.BytesIO(), form)
    return stored.getvalue()


def write_shard(path, samples):
    import webdataset

    with webdataset.TarWriter(str(path)) as shard:
        for sample in samples:
            shard.write(sample)
    return Path(path)


def samples(count=COUNT, name="{:04}", **more):
    return [{"__key__": name.format(n), "jpg": picture(n), "cls": n, **more} for n in range(count)]


def check(path, code=0):
    return json.loads(gradmark("data", "check", path, "--json", code=code).stdout)


def assert_whole(path, count=COUNT):
    (split,) = check(path)["splits"]
    assert (split["format"], split["images"]) == ("webdataset", count)
    assert split["labels"] == {"min": 0, "max": COUNT - 1, "distinct": COUNT}
    assert (split["width"]["min"], split["width"]["max"]) == (40, 39 + COUNT)


def emulated_epoch(path, *options, **more):
    return result("train", *TINY, "--emulate", 1e5, "--data", path, "--epochs", 1, *options, **more)


@pytest.mark.parametrize("name", ["{:04}", "a.b/c/{}", "ü" * 80 + "{}"])
@pytest.mark.parametrize("file", ["a.tar", "a.tar.gz"])
def test_shards_of_the_webdataset_package(name, file):
    assert_whole(write_shard(file, samples(name=name, json={"a": 1}, txt="a caption")))


@pytest.mark.parametrize("form", ["gnu", "posix", "ustar", "v7"])
def test_shards_of_gnu_tar(form):
    (folder := Path("set", "long" * (30 if form in ("gnu", "posix") else 1))).mkdir(parents=True)
    for n in range(COUNT):
        (folder / f"{n}.{'image.PNG' if n % 2 else 'JPEG'}").write_bytes(picture(n, "PNG" if n % 2 else "JPEG"))
        (folder / f"{n}.cls").write_bytes(b"\xef\xbb\xbf" * (n % 2) + b"%d\r\n" % n)
    for stray in ("set/README", "set/._0.JPEG", "set/.DS_Store"):
        Path(stray).write_text("no sample")
    Path("set/link.jpg").symlink_to("README")
    subprocess.run(["tar", f"--format={form}", "--sort=name", "-cf", "a.tar", "set"], check=True)
    assert_whole("a.tar")


def test_ranges_folders_and_globs_name_shards():
    Path("set").mkdir()
    for number in (8, 9, 10):
        write_shard(f"set/x-train-{number:03}.tar", samples())
    write_shard("set/x-validation-000.tar", samples(3))
    Path("set/x-train-011.tar").touch()
    assert [(split["split"], split["images"]) for split in check("set")["splits"]] == [("train", 36), ("validation", 3)]
    assert_whole("set/x-train-{009..010}.tar", 24)
    assert_whole("set/*{8..9}.tar", 24)
    got = result("train", *TINY, "--data", "set/x-train-{008..011}.tar", "--epochs", 1)
    assert (got["samples"], got["input"]["format"], got["case"]["label_offset"]) == (36, "webdataset", 0)
    assert emulated_epoch("set", "--ranks", 2, "--threads", 1)["samples"] == 36


@pytest.mark.parametrize(
    ("pattern", "expected"),
    [
        ("a-{0..2}.tar", "cannot read a-2.tar: the range names it"),
        ("a-{00..01}.tar", "cannot read a-00.tar"),
        ("a-{0..9999999999}.tar", "too many files"),
        ("gs://bucket/a.tar", "does not read gs://"),
    ],
)
def test_a_range_must_be_whole(pattern, expected):
    for name in ("a-0.tar", "a-1.tar"):
        write_shard(name, samples(1))
    assert expected in gradmark("data", "check", pattern, code=2).stderr


def test_samples_with_no_class_get_arbitrary_labels():
    write_shard("a.tar", [{"__key__": str(n), "jpg": picture(n), "txt": "a caption"} for n in range(8)])
    got = result("infer", *TINY, "--data", "a.tar", "--epochs", 1)
    assert (got["samples"], got["accuracy"]["top1"]) == (8, None)
    assert any("no .cls file" in note for note in got["notes"])


@pytest.mark.parametrize("form", ["folders", "tfrecord"])
def test_an_archive_beside_what_it_held_is_not_read(form):
    gradmark("data", "generate", "set", "--images", 4, "--classes", 2, "--format", form)
    subprocess.run("tar -cf a.tar set && mv a.tar set/images_train.tar", shell=True, check=True)
    assert [(split["format"] == "webdataset", split["images"]) for split in check("set")["splits"]] == [(False, 4)]


def member(path, name):
    with tarfile.open(path) as archive:
        return archive.getmember(name)


def flip(content, at):
    return content[:at] + bytes([content[at] ^ 1]) + content[at + 1 :]


@pytest.mark.parametrize(
    ("harm", "whole", "expected"),
    [
        (lambda content, at: content[: at.offset_data + 100], 5, "truncated"),
        (lambda content, at: content[: at.offset + 100], 5, "truncated"),
        (lambda content, at: content[: at.offset_data + -(-at.size // 512) * 512], 6, "truncated"),
        (lambda content, at: flip(content, at.offset_data - 500), COUNT - 1, "header is damaged"),
        (lambda content, at: flip(content, 5), COUNT, "does not start with a tar header"),
        (lambda content, at: content[: at.offset] + bytes(2048) + content[at.offset + 2048 :], COUNT - 1, "zeros"),
        (lambda content, at: content * 2, 2 * COUNT, "zeros"),
        (lambda content, at: content[: at.offset_data] + b"no" + content[at.offset_data + 2 :], COUNT - 1, ""),
        (lambda content, at: gzip.compress(content)[:-4], COUNT, "cut short"),
    ],
)
def test_damage_is_named_once_and_the_rest_is_read(harm, whole, expected):
    shard = write_shard("a.tar", samples())
    shard.write_bytes(harm(shard.read_bytes(), member(shard, "0005.jpg")))
    got = check(shard, code=1)
    (damaged,) = got["damaged"]
    assert (got["images"], damaged["file"]) == (whole, "a.tar")
    assert expected in damaged["reason"]


@pytest.mark.parametrize(
    ("sample", "expected"),
    [
        ({"jpg": picture(0)}, "the sample odd has no .cls, only .jpg"),
        ({"cls": 1, "webp": b"RIFF"}, "has no .jpg, .jpeg or .png, only .cls, .webp"),
        ({"jpg": picture(0), "cls": b"1.5"}, '"1.5", not one whole number'),
        ({"jpg": picture(0), "JPG": picture(0), "cls": 1}, "its .jpg twice"),
    ],
)
def test_a_damaged_sample_stops_a_run_unless_it_is_skipped(sample, expected):
    good = samples()
    shard = write_shard("a.tar", [*good[:3], {"__key__": "odd", **sample}, *good[3:]])
    at = member(shard, "odd." + min(sample)).offset
    (reason,) = emulated_epoch(shard, code=1)["reasons"]
    assert f"a.tar, record 3 at byte {at}: " in reason
    assert expected in reason
    got = emulated_epoch(shard, "--skip-damaged")
    assert (got["samples"], got["input"]["skipped_damaged"]) == (COUNT, 1)


def test_a_size_in_a_header_takes_no_memory():
    header = tarfile.TarInfo("a.jpg")
    header.size = 7_000_000_000
    Path("a.tar").write_bytes(header.tobuf() + bytes(2048))
    assert any("above the limit of 256 MB" in damaged["reason"] for damaged in check("a.tar", code=1)["damaged"])


def read_by_the_package(shards):
    import webdataset

    return list(webdataset.WebDataset([str(shard) for shard in shards], shardshuffle=False))


def test_generated_shards_hold_what_generated_folders_do():
    options = ["--images", 9, "--classes", 3, "--shard-size", "400kB"]
    gradmark("data", "generate", "shards", "--format", "webdataset", *options)
    gradmark("data", "generate", "folders", "--format", "folders", *options)
    gradmark("data", "convert", "folders", "packed", "--format", "webdataset")
    expected = sorted((int(file.parent.name), file.read_bytes()) for file in Path("folders").rglob("*.jpg"))
    shards = sorted(Path("shards").glob("*.tar"))
    assert [shard.name for shard in shards] == ["train-000000.tar", "train-000001.tar", "train-000002.tar"]
    for made in (shards, Path("packed").glob("*.tar")):
        assert sorted((int(sample["cls"]), sample["jpg"]) for sample in read_by_the_package(made)) == expected
    listed = subprocess.run(["tar", "-tf", shards[0]], capture_output=True, text=True, check=True)
    assert (listed.stdout.split()[:2], listed.stderr) == (["00000000.cls", "00000000.jpg"], "")
    shutil.move(shards[1], "first")
    assert (
        json.loads(gradmark("data", "generate", "shards", "--format", "webdataset", *options, "--json").stdout)[
            "files_kept"
        ]
        == 2
    )
    assert shards[1].read_bytes() == Path("first").read_bytes()


@pytest.mark.parametrize(("form", "size"), [("webdataset", 2000), ("folders", 114_660), ("tfrecord", 2_828_486)])
def test_records_have_the_size_that_was_asked_for(form, size):
    gradmark("data", "generate", "set", "--size", 6 * size, "--record-size", size, "--format", form)
    (split,) = check("set")["splits"]
    assert (split["images"], split["bytes"]) == (6, 6 * size)
    stored = b"".join(file.read_bytes() for file in Path("set").rglob("*") if file.is_file())
    assert size < 100_000 or len(zlib.compress(stored, 1)) > 0.99 * len(stored)


def test_the_stages_are_timed_on_records_above_their_usual_excerpt():
    gradmark("data", "generate", "set", "--images", 2, "--record-size", "20MB", "--format", "webdataset")
    stages = result("data", "bench", "set", "--batch", 1, "--duration", "0.2s")["stages"]
    assert [stage["images_per_second"] is not None for stage in stages] == [False, True, True]
    assert (
        "from 2kB to 250MB" in gradmark("data", "generate", "b", "--images", 1, "--record-size", "1GB", code=2).stderr
    )
