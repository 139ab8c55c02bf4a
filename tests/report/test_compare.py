"""Ratios, verdicts and the gate."""

import math
import random

import pytest
from made_up import Tables, made_up, save
from support.machine import gradmark, not_sanitized

TRIALS = 1000
STEADY = (100, 100.2, 99.8, 100.1)


def runs(factor, label="lab", **case):
    return [made_up(factor * rate, label, **case) for rate in STEADY]


def test_each_verdict_and_the_interval():
    save("a", *runs(1, batch=1), *runs(1, batch=2), *runs(1, batch=3), *runs(1, batch=4), made_up(100, batch=5))
    noisy = [made_up(rate, batch=4) for rate in (80, 125, 90, 111)]
    save("b", *runs(1.1, batch=1), *runs(0.9, batch=2), *runs(1.001, batch=3), *noisy, made_up(50, batch=5))
    got = Tables("compare", "a", "b")
    assert got.column("ratios", "verdict") == ["faster", "slower", "same", "inconclusive", "inconclusive"]
    first, *_, single = got["ratios"]
    # Welch's interval, with t = 2.447 for 6 degrees of freedom.
    margin = math.exp(2.447 * 0.0017078 * math.sqrt(2 / 4))
    assert (first["ratio"], first["low"], first["high"]) == pytest.approx((1.1, 1.1 / margin, 1.1 * margin), rel=1e-5)
    assert (single["ratio"], single["low"]) == (0.5, None)
    assert "--repeat" in got.said("warning")


def drift(generator, count, correlation):
    level = generator.gauss(0, 1)
    for _ in range(count):
        yield level
        level = correlation * level + math.sqrt(1 - correlation**2) * generator.gauss(0, 1)


@pytest.mark.parametrize(
    ("in_turns", "correlation", "repeats", "truth"),
    [
        (True, 0.9, 5, 1),
        (False, 0.3, 3, 1),
        pytest.param(True, 0.6, 3, 0.9, marks=pytest.mark.full),
        pytest.param(False, 0.3, 5, 1, marks=pytest.mark.full),
        pytest.param(False, 0.3, 10, 1, marks=pytest.mark.full),
        pytest.param(False, 0, 2, 1.1, marks=pytest.mark.full),
    ],
)
def test_noise_is_not_taken_for_a_difference(in_turns, correlation, repeats, truth):
    """The machine's speed drifts by 10% from run to run, while each run's own interval claims 1%."""
    generator = random.Random(1)
    sides = ([], [])
    for trial in range(TRIALS):
        order = [0, 1] * repeats if in_turns else [0] * repeats + [1] * repeats
        for side, level in zip(order, drift(generator, 2 * repeats, correlation), strict=True):
            rate = 100 * truth**side * math.exp(0.1 * level + generator.gauss(0, 0.02))
            whole = made_up(rate, batch=trial + 1)
            sides[side].append({key: whole[key] for key in ("schema", "status", "started", "case", "throughput")})
    rows = Tables("compare", save("a", *sides[0]), save("b", *sides[1]))["ratios"]
    assert len(rows) == TRIALS
    assert {"in turns" in row["runs"] for row in rows} == {in_turns}
    assert sum(row["low"] <= truth <= row["high"] for row in rows) >= 0.93 * TRIALS
    if truth == 1:
        assert sum(row["verdict"] in ("faster", "slower") for row in rows) <= 0.07 * TRIALS


def test_turns_cancel_a_slow_spell():
    rates = (100, 60, 140, 80, 120)
    save("one", *[made_up(rate * share, wrap=wrap) for rate in rates for wrap, share in ((None, 1), ("crun", 0.95))])
    (row,) = Tables("compare", "one")["ratios"]
    assert (row["base"], row["other"], row["verdict"], row["runs"]) == (
        "lab (bare)",
        "lab (crun)",
        "slower",
        "5 in turns",
    )
    assert Tables("report", "one")["ratios"][0]["ratio"] == pytest.approx(0.95)


def test_it_says_what_was_compared():
    variants = [{}, {"wrap": "crun"}, {"worker": "/opt/w"}, {"wrap": "crun", "worker": "/opt/w"}]
    got = Tables("compare", save("one", *[made_up(100, **variant) for variant in variants]))
    assert got.column("ratios", "compared") == ["the runtime", "the libraries", "both the runtime and the libraries"]


def test_differences_of_systems_and_of_work_are_listed():
    old = {"software": {"nvidia_driver": "535"}, "machine": {"instruction_set": "avx512", "cpu_quota": None}}
    new = {"software": {"nvidia_driver": "550"}, "machine": {"instruction_set": "avx2", "cpu_quota": 1.5}}
    got = Tables("compare", save("a", made_up(100, more=old)), save("b", made_up(90, more=new, data="sample")))
    assert set(got.column("differences", "item", "base_value", "other_value")) == {
        ("nvidia_driver", "535", "550"),
        ("instruction set", "avx512", "avx2"),
        ("CPU quota", "none", "1.5 cores"),
    }
    assert "the work differs between b and a: data is sample against synthetic" in got.said("warning")
    # In one report they are two systems, and not repeats of one.
    save("c", made_up(100, more={"software": old["software"]}), made_up(90, more={"software": new["software"]}))
    assert Tables("report", "c").column("throughput", "system") == [
        "lab (nvidia_driver 535)",
        "lab (nvidia_driver 550)",
    ]


def test_like_pairs_with_like_unless_a_key_is_freed():
    save("a", made_up(100), made_up(50, data="sample"))
    save("b", made_up(40, data="sample"), made_up(110), made_up(1, image_size=32))
    got = Tables("compare", "a", "b")
    assert got.column("ratios", "ratio", "warning") == [(0.8, None), (1.1, None)]
    assert got.column("unpaired", "why") == ["a has no valid result for it"]
    save("c", made_up(200, precision="bf16"))
    assert "--across precision" in gradmark("compare", "a", "c", code=2).stderr
    assert Tables("compare", "a", "c", "--across", "precision").column("ratios", "other", "ratio") == [("c: bf16", 2)]
    both = save("d", made_up(100), made_up(300, engine="tuned"))
    assert Tables("compare", both, "--across", "engine").column("ratios", "other", "ratio") == [("tuned", 3)]
    assert "nothing to compare" in gradmark("compare", both, code=2).stderr
    assert "did you mean" in gradmark("compare", both, "--across", "engin", code=2).stderr


def test_a_default_that_is_spelt_out_is_the_same_work():
    save("a", made_up(100, mode="infer"))
    save("b", made_up(110, "new", mode="infer", scenario="offline"))
    assert Tables("compare", "a", "b").column("ratios", "ratio", "warning") == [(pytest.approx(1.1), None)]
    assert "new is fastest" in Tables("report", "a", "b").said("fastest")
    save("c", made_up(50, mode="infer", scenario="single-stream"))
    assert "--across scenario" in gradmark("compare", "a", "c", code=2).stderr


def test_the_bad_node_is_found():
    rates = [100, 101, 99, 70, 102, 98.5]
    # They share a label, so their hosts tell them apart.
    fleet = [made_up(rate, more={"machine": {"host": f"node{i}"}}) for i, rate in enumerate(rates)]
    got = Tables("compare", save("fleet", *fleet))
    assert [(row["system"], row["outlier"]) for row in got["fleet"] if row["outlier"]] == [("node3", "below")]
    assert "node3 is an outlier, 30% below the median of 6" in got.said("outlier")
    assert not Tables("compare", save("sound", *fleet[:3], *fleet[4:])).said("outlier")


def test_the_gate_trips_on_a_slow_case_and_on_a_lost_one():
    save("base", *runs(1, batch=1), *runs(1, batch=2))
    gate = ("--fail-below", 0.95)
    gradmark("compare", "base", save("fine", *runs(0.97, batch=1), *runs(1, batch=2)), *gate)
    save("slow", *runs(0.9, batch=1), *runs(1, batch=2))
    gradmark("compare", "base", "slow")
    assert "0.900x, below 0.95" in gradmark("compare", "base", "slow", *gate, code=1).stdout
    save("lost", *runs(1, batch=1), made_up(None, batch=2))
    assert "batch 2: lost has no valid result" in gradmark("compare", "base", "lost", *gate, code=1).stdout
    gradmark("compare", "base", save("dead", made_up(None, batch=1)), *gate, code=1)


@pytest.mark.parametrize("varying", [4, 9])
def test_each_figure_gets_the_nearest_partner(varying):
    """Against a search of all pairs. With nine keys the base is scanned, and with four it is indexed."""
    work, tuning = ["data"], ["threads", "read_threads", "decode_threads", "learning_rate", "weight_decay"]
    tuning += ["device", "weights", "split"]
    keys = (work + tuning)[:varying]
    generator = random.Random(2)

    def case(most):
        numbers = {key: generator.randint(1, most) for key in keys}
        return {key: f"x{n}" if key in ("data", "device", "weights", "split") else n for key, n in numbers.items()}

    def distance(a, b):
        return sum((1000 if key in work else 1) * (a[key] != b[key]) for key in keys)

    base = list({str(one): one for one in (case(4) for _ in range(60))}.values())
    others = [case(5) for _ in range(60)]
    save("a", *(made_up(1 + i, **one) for i, one in enumerate(base)))
    save("b", *(made_up(1 + i, f"system {i}", **one) for i, one in enumerate(others)))
    nearest = [min(range(len(base)), key=lambda i: distance(base[i], one)) for one in others]
    got = Tables("compare", "a", "b").column("ratios", "other_throughput", "base_throughput")
    assert got == [(1 + i, 1 + partner) for i, partner in enumerate(nearest)]


@not_sanitized
def test_many_figures_of_one_case_compare_without_a_search_of_all_pairs():
    """The cap on CPU time is ten times what it takes, and a tenth of what such a search takes."""
    sparse = {key: value for key, value in made_up(100).items() if key in ("schema", "status", "throughput")}
    cases = ({"mode": "infer", "data": f"/mnt/d{i // 2}", "label": f"L{i % 2}"} for i in range(16_000))
    save("many", *(sparse | {"case": case} for case in cases))
    printed = gradmark("compare", "many", "--format", "csv", under=["prlimit", "--cpu=30"]).stdout
    assert len(printed.splitlines()) == 1 + 8000
    assert "the work differs" not in printed
