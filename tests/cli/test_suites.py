import json
import signal
from pathlib import Path

import pytest
from gpu.machines import machine
from support.machine import CORES, finish, gradmark, needs_two_cores, results, start, wait_for

SUITE = """\
name: small
defaults:
  steps: 2
  warmup: 0
  engine: torch
repeat: 2
cases:
  - train: mnist-mlp
    batch: [4, 8]
  - name: served
    mode: infer
    model: char-lstm
    sequence-length: 5
    matrix: {seed: [1, 2]}
"""


ONE_STEP = "steps: 1\nwarmup: 0\ncases: "


def write(text, encoding="utf-8", newline="\n"):
    Path("s.yaml").write_text(text, encoding=encoding, newline=newline)
    return "s.yaml"


def planned(*arguments):
    return [entry["case"] for entry in results("suite", *arguments, "--dry-run")]


def test_lists_multiply_and_repeats_are_interleaved():
    got = [(c["repeat"], c["model"], c["batch"], c["seed"]) for c in planned(write(SUITE))]
    cases = [("mnist-mlp", 4, 0), ("mnist-mlp", 8, 0), ("char-lstm", None, 1), ("char-lstm", None, 2)]
    assert got == [(repeat, *case) for repeat in (1, 2) for case in cases]
    assert not Path("gradmark-results").exists()


def test_options_override_where_they_apply():
    first, *_, last = planned(
        write(SUITE), "--duration", "1s", "--data", "sample", "--cache", "cold", "--repeat", 1, "--batch", 3
    )
    assert (first["steps"], first["duration"], first["data"], first["cache"], first["batch"]) == (
        None,
        1,
        "sample",
        "cold",
        3,
    )
    assert (last["data"], last["cache"], last["batch"]) == ("synthetic", None, 3)
    for pattern in ("serv", "CHAR*", "infer"):
        assert {c["model"] for c in planned("s.yaml", "--only", pattern)} == {"char-lstm"}
    assert "matches no case" in gradmark("suite", "s.yaml", "--only", "gpt", code=2).stderr
    assert "--lora applies to no case" in gradmark("suite", "s.yaml", "--lora", 4, code=2).stderr


def test_a_file_from_windows_reads_the_same():
    expected = planned(write(SUITE))
    shouted = SUITE.replace("cases", "CASES").replace("batch", "Batch").replace("sequence-length", "Sequence_Length")
    for encoding in ("utf-8-sig", "utf-16"):
        assert planned(write(shouted, encoding, "\r\n")) == expected


BOMB = "cases:\n  - &a {train: lenet, seed: &s [" + ",".join(["1"] * 9000) + "]}\n" + "  - *a\n" * 9000


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (SUITE.replace("batch:", "bacth:"), "s.yaml, line 9: unknown key `bacth`\n       did you mean `batch`?"),
        (SUITE.replace("[4, 8]", "\n      - 4\n      - many"), "line 11:"),
        (SUITE.replace("char-lstm", "char-lsmt"), "line 12: unknown model"),
        (SUITE.replace("warmup: 0", "steps: 3"), "line 4: `steps` is given twice"),
        (SUITE.replace("batch: [4, 8]", "lora: 4"), "line 8: --lora does not apply"),
        (SUITE.replace("batch: [4, 8]", "batch:"), "line 9: `batch` needs a value"),
        (SUITE.replace("    mode: infer\n", ""), "line 10: this case does not say what to run"),
        (SUITE.replace("[4, 8]", "[4, 8"), "it is not YAML"),
        (SUITE.replace("[4, 8]", str(list(range(1, 6000)))), "more than 10,000 cases"),
        (SUITE + "#" * 1_000_000, "above the limit"),
        (BOMB, "larger than 1 MB"),
        ("cases: [&a {matrix: *a}]", "a matrix cannot hold another"),
        ("cases: " + "[" * 100_000, "not YAML"),
        ("", "no cases"),
    ],
    ids=range(14),
)
def test_a_mistake_is_named_before_anything_runs(text, expected):
    assert expected in gradmark("suite", write(text), code=2).stderr
    assert not Path("gradmark-results").exists()


def test_commands_need_leave_and_a_failed_case_does_not_stop_the_rest():
    file = write(
        "steps: 1\nwarmup: 0\ncases:\n  - {train: mnist-mlp, before-case: 'touch ran; false'}\n  - {train: mnist-mlp}\n"
    )
    assert "--allow-commands" in gradmark("suite", file, code=2).stderr
    assert not Path("ran").exists()
    table = gradmark("suite", file, "--allow-commands", "--out", "out", code=1).stdout
    assert Path("ran").exists()
    assert "case 1: --before-case `touch ran; false` exited with code 1" in table
    assert [json.loads(file.read_text())["status"] for file in sorted(Path("out").glob("00*.json"))] == [
        "failed",
        "valid",
    ]


def test_resume_runs_only_what_is_missing():
    file = write(ONE_STEP + "[{train: mnist-mlp}, {infer: mnist-mlp, before-case: 'test -e go || sleep 60'}]")
    process = start("suite", file, "--allow-commands")
    (first,) = wait_for(lambda: list(Path().glob("gradmark-results/*/001*.json")))
    process.send_signal(signal.SIGTERM)
    finish(process, 143)
    Path("go").touch()
    for _ in range(2):
        got = results("suite", file, "--allow-commands", "--resume")
        assert [(r["case"]["mode"], r["status"]) for r in got] == [("train", "valid"), ("infer", "valid")]
        assert got[0] == json.loads(first.read_text())
    assert len(list(first.parent.glob("*-train-*.json"))) == 1


def test_a_score_is_the_geometric_mean_or_withheld():
    file = write(ONE_STEP + "[{train: mnist-mlp, reference: 10}, {infer: mnist-mlp, reference: 1000}]")
    first, second = results("suite", file)
    assert first["suite"]["score"] == pytest.approx(
        (first["throughput"]["value"] / 10 * second["throughput"]["value"] / 1000) ** 0.5
    )
    assert "withheld, as only 1 of the 2" in gradmark("suite", file, "--only", "train").stdout
    assert "withheld, as only 0 of the 2" in gradmark("suite", file, "--batch", 2).stdout


def test_the_built_in_suites_plan_what_they_say():
    assert {(c["engine"], c["precision"]) for c in planned("standard")} == {("torch", "fp32")}
    assert all(c["batch"] for c in planned("standard"))
    assert [len(planned(name)) for name in ("quick", "lambda", "scaling", "storage", "cloud", "accept")] == [
        6,
        14,
        8,
        17,
        48,
        2,
    ]


def test_llm_takes_all_gpus_and_leaves_out_what_does_not_fit():
    def trainings(gpus, mebibytes):
        gpu = {"name": "NVIDIA H100", "capability": 90, "memory_mib": mebibytes, "used_mib": 1}
        variables = machine(*(gpu | {"uuid": f"GPU-{i}0000000"} for i in range(gpus)))
        done = gradmark("suite", "llm", "--dry-run", "--json", env=variables)
        cases = [entry for entry in json.loads(done.stdout) if entry["case"]["mode"] == "train"]
        assert {entry["case"]["ranks"] for entry in cases} == {gpus}
        assert "left out: train llama-70b needs about" in done.stderr
        return [entry["suite"]["title"].removeprefix("train ") for entry in cases]

    assert trainings(1, 15360) == ["llama-135m"]
    assert trainings(1, 81559) == ["llama-135m", "llama-1b", "llama-8b with LoRA"]
    assert trainings(8, 81559)[3:] == ["llama-8b", "llama-70b with LoRA"]


def test_the_standard_references_are_the_rates_at_100_gflops():
    flops = {model["name"]: model["flops_per_sample"] for model in results("models")}
    for entry in results("suite", "standard", "--dry-run"):
        assert entry["suite"]["reference"] == pytest.approx(
            100e9 / flops[entry["case"]["model"]][entry["case"]["mode"]], rel=0.005
        )


@needs_two_cores
def test_acceptance_fails_on_a_slow_device():
    file = write("together: 1s\nlimits: {outlier: 0.000001}\ncases:\n  - {train: mnist-mlp, steps: 5, warmup: 1}\n")
    printed = gradmark("suite", file, "--device", f"cpu:{CORES[0]},cpu:{CORES[1]}", "--out", "out", code=1).stdout
    assert "below the median" in printed
    assert printed.endswith("Not accepted.\n")
    assert [r["case"]["duration"] for r in results("report", "out")] == [None, None, 1, 1]


@pytest.mark.full
@pytest.mark.parametrize("name", ["quick", "standard", "accept", "lambda", "scaling", "storage", "cloud", "llm"])
def test_a_built_in_suite_runs_to_its_end(name):
    process = start("suite", name, "--steps", 1, "--warmup", 0, "--json")
    got = json.loads(finish(process, timeout=3600).stdout)
    cases = [r for r in got if r["status"] != "checked"]
    assert len(cases) == len(planned(name)) * (2 if name == "accept" else 1)
    assert all(r["throughput"] or r["reasons"] for r in cases)
