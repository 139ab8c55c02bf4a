"""Data sets in a real S3 server."""

import json
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
import s3_server
from support.machine import BUILD, TINY, gradmark, result, results
from support.s3 import Bucket, minio_prefix

EMULATE = ["train", *TINY, "--emulate", 1e5, "--threads", 1]
SMALL = ["--images", 24, "--validation-images", 4, "--classes", 3, "--shard-size", "1MB"]
NO_KEYS = {"AWS_ACCESS_KEY_ID": "", "AWS_SECRET_ACCESS_KEY": ""}


def check(path, **options):
    return json.loads(gradmark("data", "check", path, "--json", **options).stdout)


def files_in(folder):
    return {str(file.relative_to(folder)): file.read_bytes() for file in Path(folder).rglob("*") if file.is_file()}


@pytest.mark.parametrize("form", ["tfrecord", "folders", "webdataset"])
def test_objects_are_written_and_read_as_files_are(s3, form):
    prefix = "a b+c&d=ü%20/set"
    for place in ("set", f"{s3.url}/{prefix}"):
        gradmark("data", "generate", place, *SMALL, "--format", form)
    assert {key.removeprefix(prefix + "/"): s3.get(key) for key in s3.sizes()} == files_in("set")
    assert check(f"{s3.url}/{prefix}/") == check("set")
    remote, local = results("train", *TINY, "--data", f"{s3.url}/{prefix}", "--baseline-data", "set", "--epochs", 1)
    assert remote["samples"] == 24
    assert [step["loss"] for step in remote["steps"]] == pytest.approx([step["loss"] for step in local["steps"]])
    assert remote["input"]["path"].startswith(f"{s3.url}/{prefix}")
    assert local["storage"]["requests"] is None


def test_large_objects_go_in_parts_and_come_in_ranges(s3, s3_proxy):
    options = ["--images", 9, "--record-size", "5MB"]
    for place in ("set", s3.url):
        gradmark("data", "generate", place, *options)
    assert s3.get("train-00000-of-00001") == Path("set/train-00000-of-00001").read_bytes()
    assert sum("partNumber" in request.path for request in s3_proxy.seen) == 6
    got = result(*EMULATE, "--data", s3.url, "--epochs", 1, "--cache", "cold")
    storage, size = got["storage"], s3.sizes()["train-00000-of-00001"]
    assert (got["samples"], storage["bytes_read"], storage["bytes_from_device"]) == (9, size, size)
    assert (storage["requests"], storage["retries"], storage["file_system"], storage["cold_proof"]) == (
        7,
        0,
        "s3",
        "client",
    )
    assert storage["requests_per_second"] / storage["read_mb_per_second"] == pytest.approx(7e6 / size, rel=0.01)
    assert storage["first_byte_ms"]["p50"] > 0
    assert any("whether that read them from its disks is not known" in note for note in got["notes"])


def test_the_ranks_requests_and_bytes_add_up(s3):
    gradmark("data", "generate", s3.url, "--images", 16, "--shard-size", "440kB")
    got = result(*EMULATE, "--data", s3.url, "--epochs", 1, "--cache", "cold", "--ranks", 2)
    assert (got["status"], got["samples"], got["storage"]["requests"]) == ("valid", 16, 4)
    assert got["storage"]["bytes_from_device"] == sum(s3.sizes("train").values())


def test_a_warm_run_says_what_that_means(s3):
    gradmark("data", "generate", "set", "--images", 4)
    s3.put_folder("set", "set")
    (_, warm) = results(*EMULATE, "--data", "set", "--baseline-data", f"{s3.url}/set", "--steps", 2)
    assert warm["storage"]["cache"] == "warm"
    assert any("warm means only that each was read once before" in note for note in warm["notes"])


def test_a_listing_goes_past_a_thousand_keys(s3):
    gradmark(
        "data", "generate", s3.url, "--images", 1100, "--classes", 1, "--record-size", "2kB", "--format", "folders"
    )
    s3.put("train/000/", b"")
    assert check(s3.url)["images"] == 1100
    with ThreadPoolExecutor() as pool:
        list(pool.map(lambda key: s3.client.delete_object(Bucket=s3.name, Key=key), list(s3.sizes("train"))[-3:]))
    again = ["--images", 1100, "--classes", 1, "--record-size", "2kB", "--format", "folders", "--json"]
    assert json.loads(gradmark("data", "generate", s3.url, *again).stdout)["files_kept"] == 1097


def test_ranges_globs_and_single_objects(s3):
    gradmark("data", "generate", f"{s3.url}/a/set", *SMALL, "--format", "webdataset")
    s3.put("a/set/train-000003.tar", b"")
    for path, images in [
        ("a/set/train-{000001..000003}.tar", 16),
        ("*/set/val*", 4),
        ("a/set/train-000000.tar", 8),
        ("", 28),
    ]:
        assert check(f"{s3.url}/{path}")["images"] == images
    missing = gradmark("data", "check", s3.url + "/a/set/train-{000000..000009}.tar", code=2).stderr
    assert "train-000004.tar: the range names it" in missing


def test_named_objects_need_no_right_to_list(s3):
    gradmark("data", "generate", s3.url, *SMALL, "--format", "webdataset")
    rule = {"Effect": "Allow", "Principal": "*", "Action": "s3:GetObject", "Resource": f"arn:aws:s3:::{s3.name}/*"}
    s3.client.put_bucket_policy(Bucket=s3.name, Policy=json.dumps({"Version": "2012-10-17", "Statement": [rule]}))
    public = NO_KEYS | {"AWS_NO_SIGN_REQUEST": "yes"}
    assert check(s3.url + "/train-{000000..000002}.tar", env=public)["images"] == 24
    assert check(s3.url + "/validation-000000.tar", env=public)["images"] == 4
    assert "access is denied" in gradmark("data", "check", s3.url, env=public, code=2).stderr


def test_convert_reads_and_writes_objects(s3):
    gradmark("data", "generate", "set", *SMALL, "--format", "folders")
    labels = [f"{file.name} {file.parent.name}\r\n" for file in Path("set/validation").rglob("*.jpg")]
    for file in list(Path("set/validation").rglob("*.jpg")):
        file.rename(Path("set/validation", file.name))
    Path("set/val_annotations.txt").write_text("".join(labels), encoding="utf-16")
    s3.put_folder("set", "set")
    gradmark("data", "convert", "set", "packed")
    gradmark("data", "convert", f"{s3.url}/set", f"{s3.url}/packed")
    assert {key.removeprefix("packed/"): s3.get(key) for key in s3.sizes("packed")} == files_in("packed")
    assert result("infer", *TINY, "--data", f"{s3.url}/set/train", "--epochs", 1)["samples"] == 24


def test_other_data_is_not_overwritten(s3):
    s3.put("train-00000-of-00001", b"theirs")
    assert "did not write" in gradmark("data", "generate", s3.url, "--images", 1, code=2).stderr
    assert s3.sizes() == {"train-00000-of-00001": 6}


@pytest.mark.parametrize(
    "command", [["data", "check"], ["data", "generate", "--images", 1], ["train", *TINY, "--data"]]
)
@pytest.mark.parametrize(
    ("path", "variables", "expected"),
    [
        ("s3://absent/set", {}, "there is no bucket absent at http://127.0.0.1"),
        ("{}", {"AWS_SECRET_ACCESS_KEY": "a-wrong-secret"}, "the keys were refused"),
        ("{}", {"AWS_NO_SIGN_REQUEST": "yes"}, "access is denied"),
        ("{}", {"AWS_REGION": "eu-west-1"}, "set AWS_REGION=us-east-1"),
        ("{}", {"AWS_ENDPOINT_URL_S3": "http://127.0.0.1:1"}, "http://127.0.0.1:1 does not answer"),
        ("{}", NO_KEYS, "only if you set AWS_EC2_METADATA_DISABLED=false"),
        ("{}", {"AWS_PROFILE": "absent"}, "there is no such profile"),
        ("{}", {"AWS_ENDPOINT_URL": "127.0.0.1:9000"}, "which is no server's address"),
        ("{}", {"AWS_ENDPOINT_URL": "http://me:a-wrong-secret@127.0.0.1:1"}, "holds a user's name"),
        ("s3://me:a-wrong-secret@bucket/set", {}, "takes no keys"),
        ("s3:///set", {}, "does not start with a bucket's name"),
    ],
)
def test_a_mistake_is_named_before_anything_runs(s3, command, path, variables, expected):
    done = gradmark(*command, path.format(s3.url), env=variables, code=2)
    assert expected in done.stderr
    assert "a-wrong-secret" not in done.stdout + done.stderr


def test_profiles_give_the_keys_the_region_and_the_endpoint(s3):
    gradmark("data", "generate", s3.url, "--images", 1)
    keys = {"Version": 1, "AccessKeyId": s3_server.ACCESS_KEY, "SecretAccessKey": s3_server.SECRET_KEY}
    Path("keys.json").write_text(json.dumps(keys))
    Path("credentials").write_text(
        f"[plain]\r\naws_access_key_id = {s3_server.ACCESS_KEY}\r\naws_secret_access_key={s3_server.SECRET_KEY}\r\n"
    )
    Path("config").write_text(
        "[default]\nendpoint_url = http://127.0.0.1:1\n"
        f"[profile plain]\nregion = us-east-1\nendpoint_url = {s3.endpoint}\n"
        f"[profile program]\nservices = ours\nendpoint_url = http://127.0.0.1:1\ncredential_process = cat keys.json\n"
        f"[services ours]\ns3 =\n  endpoint_url = {s3.endpoint}\n"
    )
    files = {"AWS_CONFIG_FILE": "config", "AWS_SHARED_CREDENTIALS_FILE": "credentials", "AWS_ENDPOINT_URL": ""}
    for profile in ("plain", "program"):
        assert check(s3.url, env=NO_KEYS | files | {"AWS_PROFILE": profile})["images"] == 1


def test_tls_is_verified(monkeypatch):
    Path("certs").mkdir()
    openssl = "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=test -addext subjectAltName=IP:127.0.0.1"
    subprocess.run(f"{openssl} -keyout certs/private.key -out certs/public.crt", shell=True, check=True)
    with s3_server.minio(minio_prefix(), Path.cwd()) as endpoint:
        monkeypatch.setenv("AWS_ENDPOINT_URL", endpoint)
        bucket = Bucket.at(endpoint, verify="certs/public.crt")
        assert "set AWS_CA_BUNDLE" in gradmark("data", "check", bucket.url, code=2).stderr
        monkeypatch.setenv("AWS_CA_BUNDLE", "certs/public.crt")
        gradmark("data", "generate", bucket.url, "--images", 2, "--record-size", "5MB")
        assert check(bucket.url)["images"] == 2


def test_secrets_reach_no_file_and_no_output(s3):
    gradmark("data", "generate", s3.url, "--images", 4)
    done = gradmark(*EMULATE, "--data", s3.url, "--epochs", 1, "--cache", "cold,warm", "--out", "out")
    written = files_in("out")
    assert any(name.endswith(".json") for name in written)
    everything = b"".join(written.values()) + (done.stdout + done.stderr).encode()
    assert s3_server.SECRET_KEY.encode() not in everything
    assert s3_server.ACCESS_KEY.encode() not in everything


@pytest.mark.parametrize("kind", ["job", "slurm"])
def test_secrets_reach_no_manifest(kind):
    launch, train = ["launch", kind, "--nodes", 2], ["--", "train", "resnet50", "--data"]
    assert s3_server.SECRET_KEY not in gradmark(*launch, *train, "s3://bucket/set").stdout
    for words in (
        ["--env", "AWS_SECRET_ACCESS_KEY=hush", *train, "s3://bucket/set"],
        [*train, "s3://me:hush/x@bucket"],
    ):
        done = gradmark(*launch, *words, code=2)
        assert "the job's text" in done.stderr
        assert "hush" not in done.stdout + done.stderr


def test_the_library_is_loaded_only_for_objects(s3, shards):
    def loads_it(path, code):
        return "libaws" in gradmark("data", "check", path, env={"LD_DEBUG": "files"}, code=code).stderr

    assert (loads_it(shards, 0), loads_it(s3.url, 2)) == (False, True)


def test_the_store_keeps_its_contract(s3, monkeypatch):
    monkeypatch.setenv("GRADMARK_TEST_BUCKET", s3.url)
    done = subprocess.run(
        [BUILD / "tests/gradmark-tests", "--gtest_filter=Stores/*"], capture_output=True, text=True, check=False
    )
    assert done.returncode == 0, done.stdout
    assert "/s3 " in done.stdout
    assert s3.open_uploads("abandoned") == []
