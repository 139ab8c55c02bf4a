"""`probe`'s collectives and pairs, and the links of an acceptance test."""

import json
from pathlib import Path

import pytest
from gpu.machines import STAND_IN, machine
from support import switch
from support.machine import MPIRUN, finish, gradmark, needs_namespaces, result, results, start

FACTORS = {"all-gather": 2 / 3, "reduce-scatter": 2 / 3, "all-to-all": 2 / 3, "broadcast": 1, "send-receive": 1}
LINKS = "checks: [links]\ntogether: 1s\ncases: [{infer: mnist-mlp, threads: 1}]\n"


@pytest.mark.full
@pytest.mark.parametrize("library", ["gloo", "mpi"])
@pytest.mark.parametrize("operation", ["all-reduce", *FACTORS])
def test_each_collective_has_the_sizes_and_factor_of_nccl_tests(operation, library):
    command = ("probe", "--operation", operation, "--collectives", library, "--out", "out")
    gradmark(*command, "--ranks", 3, under=[*MPIRUN, "-n", 3] if library == "mpi" else [])
    sweep = result("report", "out")["communication"]["sweep"]
    unit = 12 if FACTORS.get(operation, 1) < 1 else 4
    sizes = [size for power in range(3, 28) if (size := 2**power // unit * unit)]
    assert [row["bytes"] for row in sweep[: len(sizes)]] == sizes
    last = sweep[-1]
    assert last["bus_bytes_per_second"] == pytest.approx(
        FACTORS.get(operation, 4 / 3) * last["bytes"] / last["seconds"]
    )


def test_pairs_of_an_odd_count_and_a_floor_on_a_probe_in_a_suite():
    Path("s.yaml").write_text("cases:\n  - {probe: pairs, ranks: 3, at-least: 900 TB/s}\n")
    printed = gradmark("suite", "s.yaml", "--out", "out", code=1).stdout
    got = result("report", "out")
    (matrix,) = got["pairs"]
    assert (len(matrix["ends"]), len(matrix["bytes_per_second"])) == (3, 3)
    assert got["throughput"]["value"] == min(matrix["bytes_per_second"])
    assert "probe pairs  FAILED" in printed
    assert printed.endswith("Not accepted.\n")


def test_values_that_arrive_wrong_leave_no_figure():
    gpu = {"name": "Tesla T4", "capability": 75, "memory_mib": 200, "used_mib": 1}
    env = machine(*(gpu | {"uuid": f"GPU-{i}0000000"} for i in range(2))) | {
        "STAND_IN_FAULTS": "GPU-10000000=flips:download"
    }
    got = result("probe", "--pairs", "--collectives", "gloo", program=STAND_IN, env=env, code=1)
    assert (got["status"], got["pairs"]) == ("invalid", [])
    assert "GPU-00000000 received 1 wrong value from rank 1" in got["reasons"][0]


def on_nodes(count, rate_between, *command, code):
    with switch.switched(count, rate_between) as nodes:
        job = ("--rendezvous", f"{switch.address(0)}:29400", "--nodes", count, "--out", "out")
        processes = [start(*command, *job, "--node-rank", i, under=inside) for i, inside in enumerate(nodes)]
        return [finish(process, code) for process in processes][0]


def checks():
    tables = json.loads(gradmark("report", "out", "--format", "json", "--table", "acceptance").stdout)["tables"]
    return {row["check"]: row for row in tables["acceptance"]}


@needs_namespaces
def test_six_nodes_with_one_throttled_node_and_one_throttled_link():
    Path("s.yaml").write_text(LINKS)
    rate = lambda a, b: 100 if 4 in (a, b) or {a, b} == {1, 2} else 600  # noqa: E731
    on_nodes(6, rate, "suite", "s.yaml", "--only", "links", code=1)
    found = checks()
    node, link = found["pairs across nodes"]["evidence"].split("; ")
    assert node.startswith("node node4 is slow with every peer")
    assert link.startswith("the link between node1 and node2 is slow")
    assert found["pairs across nodes"]["figure"] < 100e6 / 8 * 1.1
    assert found["all-reduce across nodes"]["verdict"] == "not judged"
    assert all(f"{operation} across nodes" in found for operation in FACTORS)


@needs_namespaces
def test_two_nodes_are_too_few_to_tell():
    Path("s.yaml").write_text(LINKS + "floors: {pairs across nodes: 10 Gbit/s, all-reduce across nodes: 10 Gbit/s}\n")
    on_nodes(2, lambda a, b: 2000, "suite", "s.yaml", "--steps", 1, code=1)
    found = checks()
    assert (found["all-reduce across nodes"]["verdict"], found["all-reduce across nodes"]["floor"]) == (
        "FAILED",
        1.25e9,
    )
    assert "two nodes are too few to tell" in found["pairs across nodes"]["evidence"]
    assert {one["machine"]["host"] for one in results("report", "out") if one["throughput"]} == {"node0", "node1"}
