"""The best interval between checkpoints, and what is lost."""

import math
import random

import pytest
from made_up import Tables, made_up, save
from support.machine import gradmark


def measured(write, read=None, stall=None, **case):
    facts = {"bytes": 10**12, "write_seconds": write, "read_seconds": read, "stall_seconds": stall}
    return save("r.json", made_up(100, more={"checkpoint": facts}, **case))


def advice(*words):
    (row,) = Tables("report", *words)["checkpoint-interval"]
    return row


def simulated_loss(rate, interval, stall, lag, restart, checkpoints=200_000):
    """A job that is interrupted at random, and goes back to the last checkpoint that had become durable."""
    rng, hours, done = random.Random(1), 0, 0
    while done < checkpoints:
        hours += (uptime := rng.expovariate(rate))
        done += max(0, math.floor((uptime - restart - lag) / (interval + stall)))
    return 1 - done * interval / hours


def test_with_short_stalls_the_interval_is_youngs():
    row = advice(measured(3.6, 7.2), "--interruptions", 0.001, "--machines", 10)
    assert row["interval_hours"] == pytest.approx(math.sqrt(2 * 0.001 / 0.01), rel=0.005)
    assert row["restart_hours"] == pytest.approx(0.002)


@pytest.mark.parametrize("stall", [None, 20])
def test_the_loss_is_that_of_a_simulated_job_and_no_other_interval_loses_less(stall):
    words = (measured(180, 360, stall), "--interruptions", 0.01, "--machines", 64)
    row = advice(*words)
    paused = (stall or 180) / 3600
    assert row["lost"] == pytest.approx(simulated_loss(0.64, row["interval_hours"], paused, 0.05 - paused, 0.1), 0.03)
    for factor in (0.8, 1.25):
        other = advice(*words, "--checkpoint-every", f"{row['interval_hours'] * factor}h")
        assert other["lost_at_given"] > other["lost"] == row["lost"]


def test_money_is_the_lost_share_of_the_whole_job():
    row = advice(measured(60, 60), "--interruptions", 0.01, "--machines", 16, "--price", 30, "--restart", "10m")
    assert row["lost_per_day"] == pytest.approx(24 * 16 * 30 * row["lost"])
    assert row["restart_hours"] == pytest.approx(1 / 6)
    assert advice("r.json", "--interruptions", 0.01)["lost_per_day"] is None


def test_without_measured_checkpoints_the_times_must_be_given():
    done = gradmark("report", save("r.json", made_up(100)), "--interruptions", 0.01, code=2)
    assert "unless a result has measured checkpoints" in done.stderr


@pytest.mark.parametrize(("cpu_percent", "limit"), [(10, "the storage"), (90, "this client")])
def test_sizing_does_not_blame_the_storage_while_the_clients_cores_are_full(cpu_percent, limit):
    more = {"emulation": {"accelerator_utilization": 0.5, "most_ranks": 0, "found_limit": True}}
    more |= {"telemetry": {"cpu_percent": cpu_percent}, "bottleneck": {"kind": "storage"}}
    more |= {"machine": {"host": "a", "cores": 2}, "ranks": [{"rank": 0, "host": "a"}]}
    trial = made_up(50, more=more, emulate=100.0, ranks=1, threads=2, searches_ranks=True)
    assert f"limited by {limit}" in Tables("report", save("r.json", trial)).said("sizing")
