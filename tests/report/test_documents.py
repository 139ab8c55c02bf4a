"""What a report reads, and how each format carries it."""

import csv
import io
import json
import re
import shutil
from pathlib import Path

import pytest
from made_up import SCHEMA_1, Tables, made_up, on_gpu, save
from markdown_it import MarkdownIt
from support.machine import gradmark, results


def test_a_schema_1_result_opens_in_every_format():
    figure = json.loads(SCHEMA_1.read_text())["throughput"]["value"]
    for name in ("text", "html", "md"):
        assert f"{figure:.1f} images/s" in gradmark("report", SCHEMA_1, "--format", name).stdout
    (row,) = csv.DictReader(io.StringIO(gradmark("report", SCHEMA_1, "--format", "csv").stdout))
    assert float(row["throughput"]) == figure == results("report", SCHEMA_1)[0]["throughput"]["value"]
    assert row["per_hour"] == row["watts"] == ""


def test_all_formats_carry_the_same_tables():
    save("r", *[made_up(100 * ranks**0.5, ranks=ranks, price="3.6") for ranks in (1, 4)], made_up(None, batch=999))
    tables = Tables("report", "r")
    assert tables.column("scaling", "ranks", "speed_up", "efficiency") == [(1, 1, 1), (4, 2, 0.5)]
    printed = {
        name: gradmark("report", "r", "--format", name, "--table", "all").stdout
        for name in ("csv", "md", "html", "text")
    }
    blocks = [block.split("\n", 1) for block in printed["csv"].split("\n\n")]
    assert {name: len(list(csv.DictReader(io.StringIO(rows)))) for name, rows in blocks} == {
        name: len(rows) for name, rows in tables.items()
    }
    assert printed["md"].count("\n## ") - 1 == printed["html"].count("<thead>") == len(tables)
    assert all(line[3:] in printed["text"] for line in printed["md"].splitlines() if line.startswith("## "))
    assert "give one of: all, throughput" in gradmark("report", "r", "--table", "tenants", code=2).stderr


def test_bad_files_are_named_and_the_rest_are_reported_once():
    Path("out").mkdir()
    shutil.copy(SCHEMA_1, "out/good.json")
    Path("out/again.json").write_text(json.dumps(json.loads(SCHEMA_1.read_text())))
    Path("out/cut.json").write_text(SCHEMA_1.read_text()[:500])
    Path("out/deep.json").write_text("[" * 100_000)
    save("out/mixed.json", made_up(1, more={"schema": 2}), made_up(7), made_up(1, more={"throughput": None}))
    done = gradmark("report", "out", "out/good.json", "-o", "report.md", code=1)
    for message in (
        "cut.json: it holds no whole",
        "deep.json",
        "result 1: its schema is 2",
        "result 3: it is marked valid",
    ):
        assert message in done.stderr
        assert message in Path("report.md").read_text()
    assert "2 results" in Path("report.md").read_text()


def test_a_folder_may_hold_its_own_reports():
    Path("out").mkdir()
    shutil.copy(SCHEMA_1, "out")
    for price in (1, 2):
        gradmark("report", "out", "--price", price, "-o", "out/priced.json")
        gradmark("report", "out", "--table", "all", "-o", "out/tables.json")
        gradmark("report", "out", "-o", "out/report.txt")
    assert len(results("report", "out")) == 1


def test_repeats_are_pooled_and_origins_are_not():
    sparse = {"schema": 1, "status": "valid", "origin": "imported", "case": {"mode": "train", "model": "resnet18"}}
    sparse["throughput"] = {"value": 999, "low": None, "high": None, "unit": "images/s"}
    got = Tables(
        "report", save("r", made_up(50), made_up(200, repeat=2), made_up(400, more={"origin": "emulated"}), sparse)
    )
    assert got.column("throughput", "origin", "throughput", "runs") == [
        (None, pytest.approx(100), 2),
        ("emulated", 400, 1),
        ("imported", 999, 1),
    ]
    assert "64 px) on lab reaches 100 images/s." in got.said("throughput")
    assert [command.endswith("--repeat 2") for command in got.column("commands", "command")] == [True, False]


@pytest.mark.parametrize(
    "label", ["=1+1", " @SUM(A1)", '-2,"x"', "a;=b", "<img src=x> | [a](javascript:b) *c* `d` www.e.f\n# g"]
)
def test_labels_stay_text(label):
    save("r", made_up(50, label))
    printed = gradmark("report", "r", "--format", "csv", "--table", "all").stdout
    for separator in ",;":
        cells = [cell for row in csv.reader(io.StringIO(printed), delimiter=separator) for cell in row]
        assert not [cell for cell in cells if cell.lstrip(' "').startswith(("=", "+", "-", "@"))]
    shown = label.replace("\n", "?").strip()
    assert next(csv.DictReader(printed.splitlines()[1:]))["system"].replace("'", "").strip() == shown
    tokens = MarkdownIt("commonmark").enable("table").parse(gradmark("report", "r", "--format", "md").stdout)
    inline = [child for token in tokens for child in token.children or []]
    assert {child.type for child in inline} == {"text"}
    assert shown in [child.content for child in inline]


@pytest.mark.parametrize("name", ["text", "html", "md", "csv", "json"])
def test_anonymize(name):
    secrets = ("kestrel", "corp", "ops7", "top secret", "scratch", "10.1.2.3", "GPU-5f1e", "filer", "/opt")
    more = on_gpu("Tesla T4", uuid="GPU-5f1e", board_uuid="GPU-5f1e")
    more["machine"]["host"] = more["ranks"][0]["host"] = "kestrel.corp.example"
    more |= {
        "input": {"path": "/home/ops7/top secret"},
        "errors": ["cannot write /scratch/w.safetensors: no space"],
        "health_findings": [{"kind": "heat", "severity": "fault", "text": "GPU-5f1e on kestrel is hot"}],
        "storage": {"mount_options": "rw,addr=filer"},
        "warnings": ["rank 0 on kestrel: /home/ops7/top secret/a and /scratch/b, from 10.1.2.3, at 5 MB/s"],
    }
    case = {"data": "/home/ops7/top secret", "wrap": "ssh filer", "worker": "/opt/w"}
    save("ops7.json", made_up(50, None, more, **case), made_up(60, "ops7's kestrel", more, **case))
    Path("scratch.json").write_text("{")
    Path("prices.csv").write_text("label,on_demand\nkestrel.corp.example,3.60\nfiler,1\n")
    options = ("--anonymize", "--format", name)
    text = gradmark("report", "ops7.json", "scratch.json", "--prices", "prices.csv", *options, code=1).stdout
    compared = gradmark("compare", "ops7.json", "ops7.json", *options).stdout
    assert not [secret for secret in secrets if secret in text + compared]
    assert "host-1" in text
    assert "20" in text
    assert name == "csv" or "5 MB/s" in text


@pytest.mark.parametrize(
    ("gpu", "facts", "present", "absent"),
    [
        ("Tesla T4", {}, {426, 1194}, {909, 369}),
        ("NVIDIA A100-SXM4-40GB", {}, {909, 17400, 3676}, {882, 1066, 349}),
        ("NVIDIA H200", {}, {2259, 24479}, {5200, 18291, 514}),
        ("NVIDIA H200 NVL", {}, set(), {2259}),
        ("NVIDIA A100-SXM4-40GB MIG 1g.5gb", {"uuid": "MIG-1"}, set(), {909}),
    ],
)
def test_published_figures_are_for_the_same_gpu_and_stand_apart(gpu, facts, present, absent):
    save("r", made_up(50, more=on_gpu(gpu, **facts), model="resnet50"))
    plain, got = Tables("report", "r"), Tables("report", "r", "--published")
    rows = got.pop("published", [])
    assert got == plain
    figures = {row["throughput"] for row in rows}
    assert present <= figures
    assert not absent & figures
    assert all(row["source"] and row["software"] for row in rows)
    assert bool(rows) != bool(got.said("published"))


@pytest.mark.parametrize(
    ("data", "file"),
    [
        ("/srv/Acme Corp", "/srv/Acme Corp/k/patient smith.jpg"),
        ("Acme Corp/", "Acme Corp/k v1.2/smith, patient.JPEG"),
        ("Acme Corp/train-*", "Acme Corp/train-patient smith"),
        ("sample", "/mnt/Acme Corp/patient smith.jpg"),
    ],
)
def test_anonymize_leaves_no_part_of_a_path(data, file):
    more = {"reasons": [f"{file}: it is no image; --skip-damaged runs without it"]}
    save("r", made_up(None, more=more, data=data), made_up(5, model="llama", config="secretcfg"))
    Path("secret.log").write_text("total images/sec: 21.03\n")
    for name in ("json", "html"):
        text = gradmark("report", "r", "secret.log", "--anonymize", "--format", name).stdout
        assert not [secret for secret in ("Acme", "Corp/", "patient", "smith", "secret") if secret in text]
        assert ": it is no image; --skip-damaged runs without it" in text


def test_anonymize_drops_a_bucket_and_its_server():
    more = {"errors": ["there is no bucket acme-scans at https://minio.corp.example:9000; check its name"]}
    save("r", made_up(5, more=more, data="s3://acme-scans/train"))
    (error,) = results("report", "r", "--anonymize")[0]["errors"]
    assert error == "there is no bucket bucket-1 at path-2; check its name"


@pytest.mark.parametrize(
    "command",
    [
        "report out/a.json --table all -o out/a.json",
        "report out -o out/../out/a.json",
        "report out -o link",
        "report out -o out/many.json",
        "report out -o out/cut.json",
        "report out -o out/old.log",
        "report out --prices prices.csv -o prices.csv",
        "report box -o box/sys_pytorch.txt",
        "compare out/many.json out -o out/a.json",
    ],
)
def test_no_input_is_overwritten(command):
    task = Path("box/PyTorch_gnmt_FP32")
    for folder in (Path("out"), task):
        folder.mkdir(parents=True)
    (task / "1.txt").write_text("Training: 5 Tok/s\nDONE!\n")
    Path("box/sys_pytorch.txt").write_text("CPU: Xeon\n")
    shutil.copy(SCHEMA_1, "out/a.json")
    save("out/many.json", json.loads(SCHEMA_1.read_text()), made_up(5))
    Path("out/cut.json").write_text("{")
    Path("out/old.log").write_text("total images/sec: 21.03\n")
    Path("prices.csv").write_text("label,on_demand\nlab,1\n")
    Path("link").symlink_to("out/a.json")
    output = Path(command.split()[-1])
    before = output.read_bytes()
    assert "is one of the inputs" in gradmark(*command.split(), code=2).stderr
    assert output.read_bytes() == before


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('{\n "schema": 1,\n "status": "valid",\n}\n', "it is not JSON at line 4, column 1"),
        ('{"schema": 1, "case": {', "its JSON is cut short"),
        ('{"schema": 1}', "key 'case' not found"),
        (json.dumps(made_up(5, ranks=2**31 - 1, device="cuda", price="1/gpu")), "its rank count is above 1,000,000"),
        (json.dumps(made_up(5, price="junk")), "cannot use the price 'junk'"),
    ],
    ids=["comma", "cut", "no case", "ranks", "price"],
)
def test_a_skipped_result_has_its_cause(content, message):
    Path("bad.json").write_text(content)
    done = gradmark("report", "bad.json", SCHEMA_1, code=1)
    assert re.search(f"skipped: bad.json: .*{message}", done.stderr)
    assert "images/s" in done.stdout
