"""Choosing a server of a language model, from figures of our choosing."""

import pytest
from made_up import Tables, save, served
from support.machine import gradmark


def curve(label, price, *points, **case):
    """Each point is the users, their tokens a second, and their p99 TTFT and TPOT."""
    return [served(label, price, *point, **case) for point in points]


BIG = curve("big", "7.2", (1, 100, 20, 10), (16, 1000, 200, 15), (64, 2000, 900, 30))
SMALL = curve("small", "1.8", (1, 40, 50, 25), (16, 400, 600, 40))


@pytest.mark.parametrize(
    ("limits", "verdict"),
    [
        ((), "big is cheapest, serving 2,000 tokens/s at 64 users, for 1.00 per million output tokens"),
        (("--ttft-limit", "700ms"), "small is cheapest, serving 400 tokens/s at 16 users, for 1.25 per million"),
        (
            ("--ttft-limit", "700ms", "--tpot-limit", "30ms"),
            "big is cheapest, serving 1,000 tokens/s at 16 users, for 2.00",
        ),
        (("--tpot-limit", "12ms"), "only big serves 100 tokens/s at 1 user, for 20.0"),
        (("--tpot-limit", "5ms"), "no system sustains any load that was tried"),
    ],
)
def test_the_cheapest_depends_on_the_limits(limits, verdict):
    tables = Tables("report", save("r", *BIG, *SMALL), *limits)
    assert verdict in tables.said("decision")
    assert tables.said("cheapest") == tables.said("fastest") == ""
    assert len(tables["serving"]) == 2


@pytest.mark.parametrize(("high", "is_certain"), [(1090, True), (1110, False)])
def test_the_cheapest_is_not_certain_if_the_intervals_overlap(high, is_certain):
    def server(label, rate, low, high):
        interval = {"metric": "tokens_per_second", "low": low, "high": high}
        return served(label, "1", 16, rate, 200, 15, {"intervals": [interval]})

    said = Tables("report", save("r", server("a", 1200, 1100, 1300), server("b", 1000, 900, high))).said("decision")
    assert "a is cheapest" in said
    assert ("the order is not certain" not in said) == is_certain


@pytest.mark.parametrize("fault", [{"failed": 9, "passed": False}, {"fell_behind": True, "passed": False}])
def test_a_load_that_was_not_sustained_is_never_chosen(fault):
    tables = Tables("report", save("r", *BIG, served("small", "1.8", 64, 9000, 1, 1, trial=fault)))
    assert "only big serves" in tables.said("decision")


def test_every_repeat_must_meet_the_results_own_limits_and_other_lengths_are_not_ranked():
    lucky = curve("small", "1.8", (16, 900, 100, 10), (16, 900, 800, 10), ttft_limit=0.5)
    longer = curve("tiny", "0.1", (16, 900, 100, 10), prompt_tokens=1024, least_prompt_tokens=128)
    said = Tables("report", save("r", *BIG, *lucky, *longer)).said("decision")
    assert "with p99 TTFT within 500 ms, only big serves 1,000 tokens/s" in said
    assert "128-1024 prompt tokens, 64 new tokens, with no limit on latency, tiny serves 900" in said


def test_quantised_weights_and_missing_prices_are_named():
    others = [*curve("big", "7.2", (64, 4000, 900, 30), quantize="int4"), *curve("free", None, (64, 9000, 9, 9))]
    said = Tables("report", save("r", *BIG, *others)).said("decision")
    assert "big (int4 weights) is cheapest" in said
    assert "That leaves out 1 system with no price" in said
    alike = [*curve("a", "1", (1, 50, 9, 9), quantize="int4"), *curve("b", "2", (1, 50, 9, 9), quantize="int4")]
    said = Tables("report", save("r", *alike)).said("decision")
    assert "int4 weights, with no limit on latency, a is cheapest" in said
    assert "free serves the most" in Tables("report", save("r", *BIG, others[1])).said("decision")


def test_an_endpoint_gets_its_share_of_what_tuned_got_at_the_same_load():
    case = {"endpoint": "http://gpu:8000/v1", "model": "org/Llama", "engine": None, "batch": None}
    file = save("r", *BIG, *curve("vllm", "7.2", (16, 600, 300, 20), (32, 900, 400, 25), **case))
    tables = Tables("report", file, "--baseline", "big")
    assert tables.column("endpoint-share", "endpoint", "load", "share") == [("vllm", "16 users", 0.6)]
    assert "At 16 users, vllm serves org/Llama at 60% of the throughput that tuned got from big" in tables.said(
        "serving"
    )
    assert "no tuned result with the lengths and load of vllm at 32 users" in tables.said("warning")
    assert "no valid result is of a system 'nobody'" in gradmark("report", file, "--baseline", "nobody", code=2).stderr
