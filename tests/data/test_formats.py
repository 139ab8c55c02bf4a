"""Files that other tools wrote, read by gradmark; and gradmark's, read by TensorFlow."""

import csv
import gzip
import json
import shutil
import struct
import subprocess
import sys
import zlib
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from support.machine import BUILD, TINY, gradmark, result, results


def one_epoch(path, *options, **more):
    return result("train", *TINY, "--data", path, "--epochs", 1, *options, **more)


@pytest.mark.parametrize(
    ("path", "images", "offset"),
    [
        ("photos", 47, 0),
        ("tfrecord/photos", 47, 1),
        ("tfrecord/photos/train-00001-of-00002", 23, 1),
        ("tfrecord/photos/train-*", 47, 1),
        ("tfrecord/gzip", 6, 1),
        ("tfrecord/zlib", 6, 1),
        ("tfrecord/tfds_keys", 6, 0),
        ("tfrecord/tf_cnn_benchmarks", 512, 0),
        ("odd_images", 22, 0),
    ],
)
def test_an_epoch_times_each_record_once(shared, path, images, offset):
    got = one_epoch(shared / path)
    assert (got["samples"], got["case"]["label_offset"]) == (images, offset)
    assert len(got["steps"]) == -(-images // 4)


@pytest.mark.parametrize(("path", "expected"), [("nucleus_gzip", "test_reads"), ("torchdata", "its keys are")])
def test_records_that_are_not_images_are_refused(shared, path, expected):
    assert expected in gradmark("train", *TINY, "--data", shared / "tfrecord" / path, code=2).stderr


def test_a_set_smaller_than_a_batch_wraps_round_with_a_note(shared):
    done = gradmark(
        "train", "resnet18", "--image-size", 32, "--batch", 16, "--steps", 2, "--data", shared / "tfrecord/gzip"
    )
    assert "6 images, fewer than a batch" in done.stderr
    assert "labels are taken to start from 1" in done.stderr


def test_a_wrong_label_offset_is_an_error_with_the_way_out(shared):
    got = one_epoch(shared / "tfrecord/tf_cnn_benchmarks", "--label-offset", 1, code=1)
    assert "--label-offset 0" in got["reasons"][0]


def decoded(file):
    printed = subprocess.run([BUILD / "tests" / "gradmark-decode", file], capture_output=True, check=True).stdout
    width, height = struct.unpack("ii", printed[:8])
    return np.frombuffer(printed[8:], np.uint8).reshape(height, width, 4)[..., :3].astype(float)


def test_odd_images_have_pillows_colours(shared):
    rows = list(csv.DictReader((shared / "odd_images.csv").read_text().splitlines()))
    assert len(rows) == 22
    for row in rows:
        pixels = decoded(shared / "odd_images" / row["file"])
        assert pixels.shape[:2] == (int(row["height"]), int(row["width"]))
        assert pixels.mean((0, 1)) == pytest.approx([float(row[f"mean_{colour}"]) for colour in "rgb"], abs=0.6), row
        assert np.abs(pixels - np.asarray(Image.open(shared / "odd_images" / row["file"]).convert("RGB"))).max() <= 2, (
            row
        )


def idx(*sizes, fill):
    return bytes([0, 0, 8, len(sizes)]) + struct.pack(f">{len(sizes)}I", *sizes) + fill


def test_idx_and_cifar(tmp_path):
    (mnist := tmp_path / "données MNIST").mkdir()
    digits = np.random.default_rng(0).integers(256, size=(9, 28, 20), dtype=np.uint8)
    (mnist / "train-images-idx3-ubyte.gz").write_bytes(gzip.compress(idx(9, 28, 20, fill=digits.tobytes())))
    (mnist / "train-labels-idx1-ubyte.gz").write_bytes(gzip.compress(idx(9, fill=bytes(range(9)))))
    (mnist / "t10k-images.idx3-ubyte").write_bytes(idx(2, 28, 20, fill=digits[:2].tobytes()))
    (mnist / "t10k-labels.idx1-ubyte").write_bytes(idx(2, fill=bytes(2)))
    assert one_epoch(mnist)["samples"] == 9
    assert one_epoch(mnist, "--split", "validation")["samples"] == 2
    assert (decoded(mnist / "train-images-idx3-ubyte.gz") == digits[0, ..., None]).all()

    (cifar := tmp_path / "cifar" / "cifar-10-batches-bin").mkdir(parents=True)
    planes = np.random.default_rng(0).integers(256, size=(3, 32, 32), dtype=np.uint8)
    for name in ("data_batch_1.bin", "data_batch_2.bin", "test_batch.bin"):
        (cifar / name).write_bytes((b"\7" + planes.tobytes()) * 3)
    assert one_epoch(cifar.parent)["samples"] == 6
    assert (decoded(cifar / "test_batch.bin") == planes.transpose(1, 2, 0)).all()


def record_offsets(file):
    data, offsets = file.read_bytes(), [0]
    while offsets[-1] < len(data):
        offsets.append(offsets[-1] + 16 + struct.unpack_from("<Q", data, offsets[-1])[0])
    return offsets[:-1]


def test_damage_is_found_by_file_and_offset_and_can_be_skipped(shards):
    copy = Path(shutil.copytree(shards, "my data"))
    first, second = sorted(copy.glob("train-*"))[:2]
    offsets, last = record_offsets(first), record_offsets(second)[-1]
    data = bytearray(first.read_bytes())
    data[offsets[3] + 500] ^= 1
    data[offsets[7] + 1] ^= 1
    first.write_bytes(data)
    second.write_bytes(second.read_bytes()[:-10])

    checked = results("data", "check", copy, code=1)
    assert checked["images"] == 197
    assert [(found["file"], found["offset"]) for found in checked["damaged"]] == [
        (str(first), offsets[3]),
        (str(first), offsets[7]),
        (str(second), last),
    ]
    stopped = gradmark("train", *TINY, "--data", copy, "--epochs", 1, code=1)
    assert f"{first}, record 3 at byte {offsets[3]}: checksum mismatch" in stopped.stderr
    assert "`gradmark data check 'my data'`" in stopped.stderr
    skipped = one_epoch(copy, "--skip-damaged")
    assert (skipped["samples"], skipped["input"]["skipped_damaged"]) == (197, 3)


def test_broken_and_huge_images_are_refused_before_allocating(tmp_path):
    (folder := tmp_path / "set" / "0").mkdir(parents=True)
    Image.effect_noise((200, 200), 50).save(folder / "good.JPG")
    jpeg = (folder / "good.JPG").read_bytes()
    (folder / "cut.jpg").write_bytes(jpeg[: len(jpeg) // 2])
    (folder / "empty.jpg").touch()
    (folder / "huge.jpg").write_bytes(jpeg.replace(struct.pack(">HH", 200, 200), struct.pack(">HH", 60000, 60000), 1))
    header = b"IHDR" + struct.pack(">IIBBBBB", 90000, 90000, 8, 2, 0, 0, 0)
    (folder / "huge.png").write_bytes(
        b"\x89PNG\r\n\x1a\n\0\0\0\r" + header + struct.pack(">I", zlib.crc32(header)) + b"\0\0\0\1IDAT"
    )
    checked = results("data", "check", folder.parent, under=["prlimit", "--as=1000000000"], code=1)
    reasons = [found["reason"] for found in checked["damaged"]]
    assert checked["images"] == 1
    assert all(
        part in reason
        for part, reason in zip(("Premature end", "empty", "100 megapixels", "100 megapixels"), reasons, strict=True)
    )


READ_BACK = """
import glob, json, sys, zlib
import tensorflow as tf
text, number = tf.io.FixedLenFeature([], tf.string), tf.io.FixedLenFeature([], tf.int64)
keys = {"image/encoded": text, "image/filename": text, "image/class/label": number, "image/height": number}
found = []
for shard in sorted(glob.glob(sys.argv[1] + "/*/*-of-*")):
    for record in tf.data.TFRecordDataset(shard):
        example = tf.io.parse_single_example(record, keys)
        image, name, label, height = (example[key].numpy() for key in keys)
        assert tf.io.decode_jpeg(image, 3).shape[0] == height
        found.append([shard, name.decode(), int(label), zlib.crc32(image)])
print(json.dumps(found))
"""


def test_tensorflow_reads_back_what_convert_and_generate_write(tmp_path, shared):
    photos = sorted((shared / "photos").glob("*/*"))[:6]
    places = [
        "train/n01440764/a.JPEG",
        "train/n01440764/b.JPEG",
        "train/n15075141/c.JPEG",
        "val/v1.JPEG",
        "val/v2.JPEG",
        "test/t.JPEG",
    ]
    for photo, place in zip(photos, places, strict=True):
        (tmp_path / "raw" / place).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(photo, tmp_path / "raw" / place)
    assert "--validation-labels" in gradmark("data", "convert", "raw", "out/converted", code=2).stderr
    Path("labels.txt").write_text("n01443537\nn01440764\n")
    gradmark("data", "convert", "raw", "out/converted", "--validation-labels", "labels.txt", "--shard-size", "100kB")
    gradmark("data", "generate", "out/generated", "--images", 5)

    found = json.loads(subprocess.run([sys.executable, "-c", READ_BACK, "out"], capture_output=True, check=True).stdout)
    converted = sorted(
        (name, Path(shard).name.split("-")[0], label, crc) for shard, name, label, crc in found if "converted" in shard
    )
    labelled = zip(places, ["train"] * 3 + ["validation"] * 2, [1, 1, 1000, 2, 1], photos, strict=False)
    assert converted == [
        (Path(place).name, split, label, zlib.crc32(photo.read_bytes())) for place, split, label, photo in labelled
    ]
    assert len(found) == 5 + 5
