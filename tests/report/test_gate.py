"""compare's gate, tags, the history, and the formats that CI and monitoring read."""

import itertools
from pathlib import Path

import pytest
from junitparser import JUnitXml
from made_up import Tables, made_up, save, served
from prometheus_client.openmetrics.parser import text_string_to_metric_families
from prometheus_client.parser import text_string_to_metric_families as from_prometheus_text
from support.machine import LEAST, gradmark, result, results

NOISE = (1, 1.01, 0.99, 1.005, 0.995)
HOSTILE = 'a "b" \\ <c> {d} é'
_runs = itertools.count()


def repeats(rate, name="vision", noise=NOISE, run=None, more=None, **case):
    place = {"suite": {"name": "nightly", "entry": 1, "title": name}, "run": run or f"{next(_runs):032x}"}
    return [made_up(rate and rate * one, more=place | (more or {}), **case) for one in noise]


def night(file, vision=100, chat=100, **options):
    return save(file, *repeats(vision, **options), *repeats(chat, "chat", model="gpt2", **options))


def verdicts(*words, code):
    return {(row["name"], row["metric"]): row["verdict"] for row in Tables("compare", *words, code=code)["gate"]}


def junit_of(*words, code=0):
    (suite,) = JUnitXml.fromstring(gradmark(*words, "--format", "junit", code=code).stdout.encode())
    return {test.name.split(" (")[0]: test for test in suite}


def gauges_of(*words, code=0):
    text = gradmark(*words, "--format", "openmetrics", code=code).stdout
    samples = [sample for family in text_string_to_metric_families(text) for sample in family.samples]
    assert len([sample for family in from_prometheus_text(text) for sample in family.samples]) == len(samples)
    return samples


def values(samples, name):
    return {sample.labels["case"]: sample.value for sample in samples if sample.name == f"gradmark_{name}"}


def test_only_a_slowdown_that_is_shown_fails():
    night("base.json")
    gate = ("base.json", night("slow.json", chat=90), "--fail-slower", 0.98)
    assert verdicts(*gate, code=1) == {("vision", "throughput"): "passed", ("chat", "throughput"): "FAILED"}
    assert gradmark("compare", *gate, code=1).stdout.startswith("Findings\n  The throughput of chat (")
    noisy = night("noisy.json", chat=90, noise=(1, 1.2, 0.8, 1.1, 0.9))
    assert "more repeats would tell" in gradmark("compare", "base.json", noisy, "--fail-slower", 0.98).stdout
    gradmark("compare", "base.json", noisy, "--fail-below", 0.98, code=1)


def test_the_interval_widens_with_the_number_of_cases():
    def high(cases):
        for file in ("a.json", "b.json"):
            save(file, *[one for batch in range(cases) for one in repeats(100, batch=batch + 1)])
        return Tables("compare", "a.json", "b.json", "--fail-slower", 0.98)["gate"][0]["high"]

    # Student's t with 8 degrees of freedom, at 5% and at 0.25%.
    assert (high(20) - 1) / (high(1) - 1) == pytest.approx(3.833 / 1.860, rel=0.01)


def test_a_case_may_have_a_limit_of_its_own():
    gate = (night("base.json"), night("slow.json", chat=90), "--fail-slower")
    assert set(verdicts(*gate, "ch*=0.85", "--fail-slower", 0.98, code=0).values()) == {"passed"}
    assert verdicts(*gate, "gpt2=0.98", code=1) == {("chat", "throughput"): "FAILED"}
    assert "'chta' matches no case" in gradmark("compare", *gate, "chta=0.9", code=2).stderr
    assert "0.98" in gradmark("compare", *gate, "98", code=2).stderr
    assert "write 1.1" in gradmark("compare", *gate, 0.5, "--fail-latency", 0.9, code=2).stderr


def test_latency_and_memory_have_limits():
    def measured(file, p99, memory):
        runs = repeats(100)
        for run, noise in zip(runs, NOISE, strict=True):
            run |= {"latency_ms": {"p50": 5, "p99": p99 * noise}, "memory": {"peak_bytes": int(memory * noise)}}
        return save(file, *runs)

    gate = ("--fail-latency", 1.1, "--fail-memory", 1.1)
    base = measured("base.json", 10, 1e9)
    assert verdicts(base, measured("a.json", 13, 1.05e9), *gate, code=1) == {
        ("vision", "latency p99"): "FAILED",
        ("vision", "host memory"): "passed",
    }
    assert verdicts(base, measured("b.json", 5, 1.3e9), *gate, code=1)["vision", "host memory"] == "FAILED"


def test_a_servers_latency_is_its_ttft_and_tpot():
    for file, tpot in (("a.json", 20), ("b.json", 30)):
        times = [{"first_token_ms": {"p99": 200 * one}, "tpot_ms": {"p99": tpot * one}} for one in NOISE]
        save(file, *[served("lab", None, 8, 400, 200, tpot) | {"generation": one} for one in times])
    found = verdicts("a.json", "b.json", "--fail-latency", 1.1, code=1)
    assert found == {(None, "TTFT p99"): "passed", (None, "TPOT p99"): "FAILED"}


@pytest.mark.parametrize("vision", [100, None])
def test_a_case_that_has_stopped_working_fails(vision):
    gate = (night("base.json"), night("broken.json", vision, None), "--fail-slower", 0.98)
    assert verdicts(*gate, code=1)["chat", "stopped working"] == "FAILED"
    assert "exited with code 1" in junit_of("compare", *gate, code=1)["chat"].result[0].message


def test_what_never_worked_or_did_not_run_or_ran_once_is_not_failed_unless_strictly():
    gradmark("compare", night("a.json", chat=None), night("b.json", chat=None), "--fail-slower", 0.98)
    fewer = (night("base.json"), save("fewer.json", *repeats(100)), "--fail-slower", 0.98)
    once = (night("c.json", noise=[1]), night("d.json", chat=50, noise=[1]), "--fail-slower", 0.98)
    for gate in (fewer, once):
        assert junit_of("compare", *gate)["chat"].is_skipped
        assert "warning: " in gradmark("compare", *gate, "-o", "gate.xml").stderr
        gradmark("compare", *gate, "--strict", code=1)


def test_names_reach_junit_and_openmetrics_as_they_were_typed():
    base, slow = (
        save(file, *repeats(rate, HOSTILE, label=HOSTILE)) for file, rate in (("a.json", 100), ("b.json", 80))
    )
    gate = ("compare", base, slow, "--fail-slower", 0.98)
    assert junit_of("report", base)[HOSTILE].is_passed
    assert not junit_of(*gate, code=1)[HOSTILE].is_passed
    compared = gauges_of(*gate, code=1)
    assert (values(compared, "ratio"), values(compared, "gate_passed")) == ({HOSTILE: pytest.approx(0.8)}, {HOSTILE: 0})
    assert {sample.labels["system"] for sample in gauges_of("report", base)} == {HOSTILE}


def test_openmetrics_has_each_cases_newest_run_and_nothing_that_is_unknown():
    night("1.json")
    night("2.json", 80, None, tags={"commit": "b"})
    samples = gauges_of("report", "1.json", "2.json")
    assert values(samples, "throughput") == {"vision": pytest.approx(80, rel=1e-3)}
    assert values(samples, "valid") == {"vision": 1, "chat": 0}
    assert values(samples, "telemetry_watts") == {}
    assert {(one.labels["key"], one.labels["value"]) for one in samples if one.name == "gradmark_tag"} == {
        ("commit", "b")
    }


def nights(rates):
    runs = []
    for number, rate in enumerate(rates):
        software = {"software": {"nvidia_driver": "580" if number >= 5 else "550"}}
        runs += repeats(rate, more=software, tags={"commit": f"c{number}"})
    return save("nights.json", *runs)


def test_the_history_has_a_row_for_each_run_and_names_the_one_at_which_a_change_began():
    tables = Tables("report", nights([100, 101, None, 99, 100, 88, 89, 87]))
    assert tables.column("history", "tags") == [f"commit=c{number}" for number in range(8)]
    assert tables.column("history", "name", "repeats", "status")[1:3] == [
        ("vision", 5, "valid"),
        ("vision", 0, "failed"),
    ]
    assert tables.column("history", "change") == [None] * 5 + [pytest.approx(-0.12, abs=0.001), None, None]
    assert tables.findings[0]["kind"] == "change"
    assert all(words in tables.said("change") for words in ("fell by 12%", "commit went from c4 to c5", "550 to 580"))
    assert "fell by 12%" in gradmark("report", "nights.json", "--table", "history").stdout


@pytest.mark.parametrize(("scatter", "is_found"), [(1.001, True), (1.1, False)])
def test_runs_that_agree_by_chance_do_not_make_a_change_of_their_repeats_noise(scatter, is_found):
    found = [
        made_up(level * scatter**repeat, more={"run": f"r{night}"}, repeat=repeat + 1)
        for night, level in enumerate([28.4, 29.8, 29.7, 29.7])
        for repeat in range(3)
    ]
    assert ("rose by 4." in Tables("report", save("r", *found)).said("change")) == is_found


def test_a_steady_history_says_so_and_a_short_one_is_there_on_request():
    assert "no change beyond the noise" in Tables("report", nights([100, 102, 99, 101, 98])).said("history")
    assert "Each case over time" not in gradmark("report", nights([100, 50])).stdout
    assert 'data-kind="history"' in gradmark("report", "nights.json", "--table", "history", "--format", "html").stdout


def test_tags_are_saved_add_up_in_a_suite_and_divide_nothing():
    got = result("train", *LEAST, "--steps", 2, "--tag", "commit=a=b", "--tag", "note=x, y", "--out", "out")
    assert got["case"]["tags"] == {"commit": "a=b", "note": "x, y"}
    gradmark("train", *LEAST, "--steps", 2, "--tag", "commit=c", "--out", "out")
    assert Tables("report", "out").column("throughput", "runs") == [2]
    Path("s.yaml").write_text("tag: [team=ml, commit=none]\ncases:\n  - {train: mnist-mlp, steps: 1, warmup: 0}\n")
    (planned,) = results("suite", "s.yaml", "--tag", "commit=d", "--out", "suite")
    assert planned["case"]["tags"] == {"commit": "d", "team": "ml"}
    assert (
        "1 of 1 cases are done" in gradmark("suite", "s.yaml", "--tag", "commit=e", "--out", "suite", "--resume").stderr
    )
    for tags, message in ((["commit"], "write it as commit="), (["a=1", "a=2"], "given twice")):
        assert message in gradmark("train", *LEAST, *[f"--tag={tag}" for tag in tags], code=2).stderr
