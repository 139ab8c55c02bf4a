"""What counts as one model, one result and one test."""

import json
import shutil
from pathlib import Path

import pytest
from made_up import Tables, made_up, save
from support.machine import gradmark, result, results

SMALL, BIG = (4_100_000, "a" * 16), (28_900_000, "b" * 16)
SHORT = ["--steps", 2, "--warmup", 0, "--threads", 1]


def of_model(rate, label, path, facts, stored=False):
    """A stored result has no fingerprint."""
    parameters, fingerprint = facts
    model = {"parameters": parameters, "flops_per_sample": None, "fingerprint": None if stored else fingerprint}
    case = {"model": path} if path.endswith(".onnx") else {"model": "llama", "config": path}
    return made_up(rate, label, {"model": model}, **case)


@pytest.mark.parametrize("path", ["config.json", "model.onnx"])
@pytest.mark.parametrize("stored", [(False, False), (True, False), (True, True)])
def test_two_models_behind_one_path_stay_apart(path, stored):
    first = of_model(800, "lab", path, SMALL, stored[0])
    got = Tables("report", save("one", first, of_model(50, "lab", path, BIG, stored[1])))
    assert got.column("throughput", "throughput", "runs") == [(800, 1), (50, 1)]
    assert f"{path} (4,100,000 parameters" in got.said("throughput")
    assert [row["config"] or row["model"] for row in got["results"]] == [path, path]
    a, b = save("a", first), save("b", of_model(50, "cloud", path, BIG, stored[1]))
    assert "is fastest" not in Tables("report", a, b).said("fastest")
    assert "is cheapest" not in Tables("report", a, b, "--price", 1).said("cheapest")
    key = "model" if path.endswith(".onnx") else "config"
    assert f"--across {key}" in gradmark("compare", a, b, code=2).stderr
    assert Tables("compare", a, b, "--across", key).column("ratios", "ratio") == [50 / 800]


@pytest.mark.parametrize("path", ["config.json", "model.onnx"])
@pytest.mark.parametrize("stored", [(False, False), (True, False), (False, True), (True, True)])
def test_one_model_behind_two_paths_is_ranked_and_paired(path, stored):
    a = save("a", of_model(100, "lab", path, SMALL, stored[0]))
    b = save("b", of_model(150, "cloud", f"/mnt/{path}", SMALL, stored[1]))
    got = Tables("report", a, b)
    assert "cloud is fastest" in got.said("fastest")
    assert ("only because both have 4,100,000 parameters" in got.said("warning")) == any(stored)
    assert f"/mnt/{path}" in got["commands"][1]["command"]
    assert Tables("compare", a, b).column("ratios", "ratio", "warning") == [(1.5, None)]


def test_a_parameter_count_does_not_outweigh_other_evidence():
    twin = (SMALL[0], "c" * 16)

    def figures(*found):
        return len(Tables("report", save("r", *found))["throughput"])

    assert figures(*(of_model(1, "lab", "config.json", facts) for facts in (SMALL, twin))) == 2
    # The stored one could be either.
    three = [of_model(1, "lab", "config.json", *rest) for rest in ((SMALL,), (twin,), (SMALL, True))]
    assert figures(*three) == 3
    assert figures(three[0], three[2]) == 1
    assert figures(*(of_model(1, "lab", f"{kind}/model.onnx", SMALL, True) for kind in ("fp32", "int8"))) == 2
    save("r", of_model(1, "lab", "fp32.onnx", SMALL, True), of_model(2, "cloud", "int8.onnx", SMALL, True))
    assert "is fastest" not in Tables("report", "r").said("fastest")


def test_a_stored_result_of_a_built_in_model_pairs_with_a_new_one():
    new = made_up(110, "cloud", {"model": {"fingerprint": "a" * 16}, "id": "1", "run": "1"})
    assert Tables("compare", save("a", made_up(100)), save("b", new)).column("ratios", "ratio") == [1.1]


def test_real_models_are_told_by_their_files_contents():
    shape = {"vocab_size": 64, "hidden_size": 16, "intermediate_size": 16, "num_attention_heads": 2}
    for name, layers in (("config.json", 1), ("copy.json", 1), ("config.json", 2)):
        Path(name).write_text(json.dumps(shape | {"num_hidden_layers": layers}))
        sizes = ["--sequence-length", 4, "--batch", 1, "--lora", 1]
        got = result("train", "llama", "--config", name, *sizes, *SHORT, "--out", "out")
    assert sorted(Tables("report", "out").column("throughput", "runs")) == [1, 2]
    stored = got | {"id": None, "run": None, "model": got["model"] | {"fingerprint": None}}
    assert Tables("report", "out", save("stored", stored)).column("throughput", "runs") == [2, 2]


@pytest.mark.parametrize("identity", [{}, {"id": "1", "run": "1"}])
def test_a_result_counts_once_whatever_was_made_of_it(identity):
    suite = {"name": "s", "entry": 1, "key": "k", "reference": 100, "scored_cases": 1}
    saved = made_up(50, more={"suite": suite, **identity})
    save("r", saved, saved | {"suite": suite | {"score": 0.5}, "cost": {"per_hour": 1}})
    assert len(results("report", "r")) == 1


def test_an_id_tells_results_apart_and_survives_anonymizing():
    first = made_up(50, more={"id": "1", "run": "1"})
    assert len(results("report", save("two", first, first | {"id": "2"}))) == 2
    gradmark("report", save("r", first), "--anonymize", "-o", "shared.json")
    assert len(results("report", "r", "shared.json")) == 1


def test_a_suites_output_beside_its_files_is_one_run():
    Path("s.yaml").write_text("cases:\n  - {infer: mnist-mlp, reference: 100}\n")
    Path("a").mkdir()
    printed = gradmark("suite", "s.yaml", *SHORT, "--out", "a", "--json").stdout
    Path("a/all.json").write_text(printed)
    shutil.copytree("a", "b")
    assert Tables("compare", "a", "b").column("ratios", "runs", "verdict") == [("1 and 1", "inconclusive")]


@pytest.mark.parametrize("runs", [("first", "second"), (None, "second"), (None, None)])
def test_a_retest_is_no_repeat(runs):
    def acceptance_test(run, rates):
        more = {"run": run, "suite": {"name": "accept", "entry": 1, "key": "k", "limits": {}}}
        return [
            made_up(rate / share, more=more, tenant=i + 1, device=f"cpu:{i}", phase=phase)
            for phase, share in (("alone", 1), ("together", 2))
            for i, rate in enumerate(rates)
        ]

    got = Tables("report", save("r", *acceptance_test(runs[0], (100, 20)), *acceptance_test(runs[1], (102, 98))))
    assert got.column("tenants", "system", "alone", "together") == [
        ("lab (test 1)", 100, 50),
        ("lab (test 1)", 20, 10),
        ("lab (test 2)", 102, 51),
        ("lab (test 2)", 98, 49),
    ]
    assert "at once on lab (test 2)" in got.said("tenants")


def test_separate_commands_are_still_repeats():
    save("r", *(made_up(rate, more={"id": run, "run": run}) for rate, run in ((50, "1"), (200, "2"))))
    assert Tables("report", "r").column("throughput", "throughput", "runs") == [(pytest.approx(100), 2)]
