"""A finding says what it rests on, and --strict fails where that is missing."""

import math

import pytest
from made_up import Tables, made_up, save
from support.machine import gradmark


def read(rate, cache, spread=0.01):
    interval = {"low": rate * (1 - spread), "high": rate * (1 + spread)}
    return made_up(rate, more={"throughput": interval, "storage": {"cold_proof": "device"}}, data="/d", cache=cache)


def test_cold_against_warm_has_an_interval_or_says_that_it_has_none():
    def got(*found):
        return Tables("report", save("r", *found))

    assert "1.13x the speed of warm, which is within the noise" in got(
        read(45.2, "cold", 0.3), read(40, "warm", 0.3)
    ).said("storage")
    clear = got(read(10, "cold"), read(40, "warm"))
    assert "0.250x the speed of warm (use --repeat" in clear.said("storage")
    assert clear.column("caches", "low", "high") == [(None, None)]
    # They take turns, at ratios of 0.4 and 0.625; t is 12.706 for one degree of freedom.
    rounds = got(read(16, "cold"), read(40, "warm"), read(25, "cold"), read(40, "warm"))
    margin = math.exp(12.706 * math.log(1.25))
    assert rounds.column("caches", "ratio", "low", "high") == [
        pytest.approx((0.5, 0.5 / margin, 0.5 * margin), rel=1e-3)
    ]
    assert "within the noise" in rounds.said("storage")


@pytest.mark.parametrize(
    ("used", "fetched", "mark", "code"),
    [(0.95, 10**9, "passes", 0), (0.85, 10**9, "fails", 1), (0.95, 0, "not tested", 1)],
)
def test_the_pass_mark_of_an_emulated_accelerator(used, fetched, mark, code):
    def emulated(share, from_device):
        more = {"origin": "emulated", "emulation": {"accelerator_utilization": share}}
        more["storage"] = {"bytes_read": 10**9, "bytes_from_device": from_device}
        return made_up(99, more=more, emulate=100, data="/d")

    got = Tables("report", save("r", emulated(0.99, 10**9), emulated(used, fetched)))
    assert got.column("emulation", "utilization", "pass_mark") == [(used, mark)]
    assert f"{used:.1%}" in got.said("utilization")
    assert mark in got.said("utilization")
    gradmark("report", "r", "--strict", code=code)


def test_a_bottleneck_in_memory_and_one_that_was_not_tested():
    def limited(kind, why, batch):
        return made_up(50, more={"bottleneck": {"kind": kind, "why": why, "remedy": None}}, batch=batch)

    got = Tables("report", save("r", limited("memory", "it reads weights", 1), limited(None, "nothing was read", 2)))
    assert "is limited by memory bandwidth: it reads weights." in got.said("bottleneck")
    assert "is not tested for a bottleneck: nothing was read." in got.said("bottleneck")
    assert got.column("bottlenecks", "bottleneck") == ["memory", None]


def test_an_error_beside_a_figure_is_a_finding():
    got = Tables("report", save("r", made_up(50, more={"errors": ["cannot write w.safetensors"]})))
    assert "had an error: cannot write w.safetensors." in got.said("failed")
    assert got.column("throughput", "throughput") == [50]


def test_compare_shows_its_results_warnings():
    busy = {"warnings": ["other processes took 70% of these cores; stop them"]}
    quiet = save("quiet", *(made_up(rate) for rate in (100, 101, 99)))
    noisy = save("noisy", made_up(25), *(made_up(rate, more=busy) for rate in (24, 23)))
    got = Tables("compare", quiet, noisy)
    assert "2 of 3 runs of noisy came with a warning: other processes took 70% of these cores." in got.said("slower")
    assert "2 of 6 results came with a warning" in got.said("warning")
    assert got.column("warnings", "side", "message") == [("noisy", busy["warnings"][0])]
    for name in ("text", "html", "md", "csv"):
        assert "warning" in gradmark("compare", noisy, quiet, "--format", name).stdout.split("\n", 1)[1]


def test_a_gate_that_passes_on_the_surviving_runs_says_so():
    base = save("base", *(made_up(100 + i) for i in range(5)))
    shaky = save("shaky", made_up(102), *(made_up(None) for _ in range(4)))
    done = gradmark("compare", base, shaky, "--fail-below", 0.95)
    assert all("4 of 5 runs of shaky failed" in text for text in (done.stdout, done.stderr))
    gradmark("compare", base, shaky, "--fail-below", 0.95, "--strict", code=1)


def test_strict_needs_a_figure_and_a_partner_for_every_case():
    whole = save("whole", made_up(50), made_up(60, batch=16))
    short = save("short", made_up(50), made_up(None, more={"status": "does_not_fit"}, batch=16))
    gradmark("report", whole, "--strict")
    gradmark("report", short)
    assert "strict: " in gradmark("report", short, "--strict", "-o", "r.html", code=1).stderr
    gradmark("compare", whole, whole, "--strict")
    fewer = save("fewer", made_up(55))
    gradmark("compare", whole, fewer)
    assert "1 case could not be compared" in gradmark("compare", whole, fewer, "--strict", code=1).stderr
