"""Runs and their identity, --strict, and options that have no effect."""

import contextlib
import json
import os
import signal
import sys
import time
from pathlib import Path

import pytest
from support.machine import (
    CORES,
    LEAST,
    alive,
    children,
    finish,
    gradmark,
    needs_two_cores,
    result,
    results,
    start,
    wait_for,
)

ONE_STEP = "steps: 1\nwarmup: 0\nthreads: 1\n"
LLAMA = {"vocab_size": 99, "hidden_size": 32, "intermediate_size": 64, "num_hidden_layers": 1, "num_attention_heads": 4}


def suite(text):
    Path("s.yaml").write_text(ONE_STEP + text)
    return "suite", "s.yaml"


def test_each_result_has_its_own_id_and_each_command_one_run():
    got = [*results("infer", *LEAST, "--steps", 1, "--repeat", 2), result("infer", *LEAST, "--timeout", "1ms", code=1)]
    assert len({one["id"] for one in got} - {None}) == 3
    assert got[0]["run"] == got[1]["run"] != got[2]["run"] is not None


def test_a_score_needs_every_case_of_a_list_and_strict_fails_without_it():
    cases = "cases: [{infer: mnist-mlp, batch: [8, 16000000], reference: 100}]\n"
    assert "withheld, as only 1 of the 2" in gradmark(*suite(cases)).stdout
    failed = gradmark(*suite("strict: true\n" + cases), code=1).stderr
    assert "strict: case 2 has no valid result (does_not_fit)" in failed
    assert "was withheld" in failed
    models = suite("cases: [{infer: [mnist-mlp, lenet], reference: 100}]\n")
    assert "withheld, as only 1 of the 2" in gradmark(*models, "--only", "lenet", "--strict", code=1).stdout
    assert "for the whole suite" in gradmark(*suite("cases: [{infer: lenet, strict: true}]"), code=2).stderr


def test_strict_passes_what_was_all_measured_and_is_on_every_measuring_command():
    gradmark("infer", *LEAST, "--steps", 1, "--strict")
    for command in ("train", "data bench", "probe", "share", "suite"):
        assert "--strict" in gradmark(*command.split(), "--help").stdout


def test_a_header_claims_no_batch_for_a_case_that_had_none():
    printed = gradmark("train", "mnist-mlp,llama-8b", "--sequence-length", 100000, "--steps", 1, "--warmup", 0).stdout
    assert "does_not_fit" in printed
    assert "batch" not in printed.splitlines()[0]


def test_a_long_context_takes_no_memory_to_refuse():
    """Each of its 32 layers has a rotary table of 51 MB, unless they share one."""
    peak = (
        "import resource as r, subprocess, sys; subprocess.run(sys.argv[1:]); print(r.getrusage(r.RUSAGE_CHILDREN)[2])"
    )
    printed = gradmark("train", "llama-8b", "--sequence-length", 100000, under=[sys.executable, "-c", peak]).stdout
    assert "does_not_fit" in printed
    assert 100_000 < int(printed.split()[-1]) < 1_000_000


def test_a_resumed_suite_is_one_run_with_todays_references():
    (first,) = results(*suite("cases: [{infer: mnist-mlp, reference: 100}]"), "--out", "out")
    longer = suite("cases: [{infer: lenet, batch: 1, reference: 10}, {infer: mnist-mlp, reference: 100000}]")
    old, new = results(*longer, "--out", "out", "--resume")
    assert (old["id"], old["run"], new["run"]) == (first["id"], first["run"], first["run"])
    assert old["suite"]["score"] == pytest.approx(
        (old["throughput"]["value"] / 100000 * new["throughput"]["value"] / 10) ** 0.5
    )
    scores = [
        [line for line in gradmark(*command).stdout.splitlines() if line.startswith("Score")]
        for command in ((*longer, "--out", "out", "--resume"), ("report", "out"))
    ]
    assert scores[0] == scores[1]
    assert "times the reference" in scores[0][0]


def test_resume_finishes_a_retest_without_the_results_of_the_test_before():
    command = (*suite("cases: [{infer: mnist-mlp}, {name: second, train: mnist-mlp}]"), "--out", "out")
    gradmark(*command)
    gradmark(*command, "--only", "second")
    assert "1 of 2 cases are done" in gradmark(*command, "--resume", "--dry-run").stderr


@pytest.mark.parametrize("stored_without_identity", [False, True])
def test_resume_runs_a_model_again_if_its_file_has_changed(stored_without_identity):
    Path("config.json").write_text(json.dumps(LLAMA))
    command = (*suite("cases: [{train: llama, config: config.json, sequence-length: 4, batch: 1}]"), "--out", "out")
    gradmark(*command)
    if stored_without_identity:
        (file,) = Path("out").glob("*.json")
        stored = json.loads(file.read_text())
        del stored["id"], stored["run"], stored["model"]["fingerprint"]
        file.write_text(json.dumps(stored))
    assert "1 of 1 cases are done" in gradmark(*command, "--resume", "--dry-run").stderr
    Path("config.json").write_text(json.dumps(LLAMA | {"num_hidden_layers": 2}))
    said = gradmark(*command, "--resume", "--dry-run").stderr
    assert "0 of 1 cases are done" in said
    assert "config.json is not known to be the model" in said


def test_missing_input_is_named_with_its_case_and_line():
    command = suite("cases:\n  - {train: trivial}\n  - {name: photos, train: trivial, data: nowhere}\n")
    assert "s.yaml, line 6, case 'photos': " in gradmark(*command, code=2).stderr


@needs_two_cores
def test_a_retest_is_judged_by_itself_and_a_list_of_ranks_is_noted():
    command = (
        *suite("together: 1s\nlimits: {outlier: 1}\ncases: [{infer: mnist-mlp}]"),
        *("--device", f"cpu:{CORES[0]},cpu:{CORES[1]}", "--steps", 1, "--out", "out"),
    )
    planned = gradmark(*command, "--ranks", 2, "--dry-run")
    assert "2 ranks" not in planned.stdout
    assert "--ranks has no effect" in planned.stderr
    first = gradmark(*command, "--ranks", "1,2")
    assert "--ranks has no effect" in first.stderr
    second = gradmark(*command, "--strict", code=1)
    assert "strict: the acceptance check 'drift' was not judged" in second.stderr
    assert len({one["run"] for one in results("report", "out")}) == 2
    for _ in ("as saved", "as saved before results had a run"):
        report = gradmark("report", "out").stdout
        assert 0 < report.index(first.stdout) < report.index(second.stdout)
        for file in Path("out").glob("*.json"):
            file.write_text(json.dumps(json.loads(file.read_text()) | {"id": None, "run": None}))


@pytest.mark.parametrize(
    ("command", "options"),
    [
        ("train mnist-mlp", "--project 4 --sync none --collectives gloo --gradient-precision bf16 --interface lo"),
        ("infer mnist-mlp --ranks 2", "--project 4 --optimizer adam --learning-rate 1 --weight-decay 0"),
        ("train trivial --data SHARDS --emulate 1000 --no-decode", "--engine torch --save w --decode-threads 1"),
    ],
)
def test_an_option_that_has_no_effect_gets_a_note(command, options, shards):
    words = [shards if word == "SHARDS" else word for word in command.split()]
    said = gradmark(*words, *options.split(), "--batch", 2, "--steps", 1, "--warmup", 0).stderr
    noted = [line.split()[1] for line in said.splitlines() if "has no effect here" in line]
    assert sorted(noted) == sorted(options.split()[::2])


def test_a_projection_in_tokens_passes_through_the_measured_rate():
    Path("config.json").write_text(json.dumps(LLAMA))
    work = ("train", "llama", "--config", "config.json", "--sequence-length", 16, "--batch", 2, "--threads", 1)
    one, two = results(*work, "--ranks", "1,2", "--project", 2, "--steps", 3, "--warmup", 1)
    assert two["projection"]["points"][0]["value"] == pytest.approx(two["throughput"]["value"])
    assert not any("--project" in note for note in one["notes"])


def test_a_frozen_emulator_does_not_catch_up(shards):
    emulation = ("trivial", "--data", shards, "--no-decode", "--emulate", 100, "--batch", 10, "--warmup", 0)
    process = start("train", *emulation, "--steps", 20, "--json")
    (worker,) = wait_for(lambda: children(process))
    # Again and again, so that some freezes fall in the window however long the start takes.
    with contextlib.suppress(ProcessLookupError):
        while alive(worker):
            os.kill(worker, signal.SIGSTOP)
            time.sleep(0.4)
            os.kill(worker, signal.SIGCONT)
            time.sleep(0.8)
    (got,) = json.loads(finish(process).stdout)
    seconds = [step["seconds"] for step in got["steps"]]
    assert min(seconds) >= 0.049
    assert max(seconds) >= 0.39
    assert got["emulation"]["accelerator_utilization"] < 0.9
