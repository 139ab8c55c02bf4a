"""Prices, jobs and decisions."""

import math
from pathlib import Path

import pytest
from made_up import Tables, made_up, on_gpu, save
from support.machine import ROOT, gradmark, results

JOB = ("--job", "90 epochs of 1281167")
SAMPLES = 90 * 1281167


def prices(text, name="prices.csv", encoding="utf-8"):
    Path(name).write_text(text, encoding=encoding, newline="")
    return "--prices", name


@pytest.mark.parametrize(
    ("price", "more", "ranks", "per_hour", "basis"),
    [
        ("3.60", {}, 1, 3.6, "1 machine"),
        ("$3.60", on_gpu("Tesla T4", 4, hosts=2), 4, 7.2, "2 machines"),
        ("2.20/gpu+0.03/core", on_gpu("Tesla T4", 2), 2, 4.46, "2 GPUs at 2.20 + 2 cores at 0.030"),
        ("2.20/gpu+0.03/core", {}, 1, 0.03, "1 core"),
        ("2.16/gpu", on_gpu("NVIDIA A100-SXM4-40GB MIG 2g.10gb", uuid="MIG-1", multiprocessors=28), 1, 0.56, "28 SMs"),
    ],
)
def test_what_is_billed(price, more, ranks, per_hour, basis):
    (got,) = results("report", save("r", made_up(50, more=more, ranks=ranks)), "--price", price)
    assert got["cost"]["per_hour"] == pytest.approx(per_hour)
    assert got["cost"]["per_million_samples"] == pytest.approx(20 * per_hour / 3.6)
    assert basis in got["cost"]["basis"]


def test_a_price_that_covers_nothing_gives_no_cost():
    got = Tables("report", save("r", made_up(50)), "--price", "2/gpu")
    assert got.column("costs", "per_million", "basis") == [(None, "the price is for GPUs, and the case used none")]


def two_systems():
    watts = {"telemetry": {"watts": 300, "watts_of": "the GPU boards"}}
    return save(
        "r",
        made_up(1000, "small", watts),
        made_up(4000, "big", watts),
        made_up(900, "dud"),
        # None of these may win: another engine, other work, and no measurement.
        made_up(9000, "dud", engine="tuned"),
        made_up(9000, "dud", precision="bf16"),
        made_up(9000, "dud", {"origin": "unsynchronized"}),
    ), *prices("label,on_demand\nsmall,$1\nbig,$10\ndud,$2\n")


def test_a_job_absolute_and_relative():
    got = Tables("report", *two_systems(), *JOB, "--baseline", "big")
    small, big, dud = got["costs"][:3]
    hours = SAMPLES / 1000 / 3600
    assert (small["hours"], small["job_cost"], small["kwh"]) == pytest.approx((hours, hours, 0.3 * hours))
    assert (small["relative_time"], small["relative_cost"], small["relative_energy"]) == pytest.approx((4, 0.4, 4))
    assert (small["mark"], big["mark"], dud["mark"], dud["kwh"]) == ("frontier", "baseline, frontier", None, None)
    assert "big is fastest on torch, at 4,000 images/s, which is 4.00x the next, small" in got.said("fastest")
    assert "(fp32) with the torch engine, small is cheapest, at $0.278 per million images" in got.said("cheapest")


@pytest.mark.parametrize(
    ("limits", "answer"),
    [
        (("--deadline", "24h"), "within 24.0 h, the cheapest is big"),
        (("--deadline", "2d"), "the cheapest is small"),
        (("--deadline", "1h"), "no system does the job within 60.0 min; the fastest is big"),
        (("--budget", "500"), "the fastest is big"),
        (("--budget", "$50"), "the fastest is small"),
        (("--budget", "5"), "no system does the job within $5.00; the cheapest is small"),
        (("--budget", "50", "--deadline", "24h"), "no system"),
    ],
)
def test_deadlines_and_budgets(limits, answer):
    assert answer in Tables("report", *two_systems(), *JOB, *limits).findings[0]["text"]


def test_spot_prices_count_only_with_their_interruptions():
    arguments = ("report", save("r", made_up(50)), *prices("label,on_demand,spot\nlab,3.6,1.8\n"))
    assert "lab (on demand) costs 20.00" in Tables(*arguments).said("cost")
    got = Tables(*arguments, "--interruptions", "0.1", "--checkpoint-every", "30m", "--restart", "6m")
    stretch = got["costs"][1]["per_million"] / 10
    assert stretch == pytest.approx(1 + 0.1 * (0.5 / 2 + 0.1), rel=1e-3)
    assert stretch == pytest.approx(math.exp(0.01) * math.expm1(0.05) / 0.05) == got["costs"][1]["relative_time"]
    assert "lab (spot)" in got.said("cost")


def test_buying_against_renting():
    save("r", made_up(100, "lab-server"), made_up(200, "cloud-gpu"))
    got = Tables("report", "r", "--prices", ROOT / "docs" / "prices.example.csv", "--utilization", "50%")
    assert got["costs"][0]["per_hour"] == pytest.approx(24000 / (4 * 8760 * 0.5) + 0.9 * 0.25)
    assert got["costs"][0]["kwh"] == pytest.approx(0.9 * 1e6 / 100 / 3600)
    # An hour of the owned machine's work takes half a rented hour.
    hours = 24000 / (1.8 - 0.225)
    assert got.column("break-even", "hours", "utilization") == [pytest.approx((hours, hours / 35040))]
    assert "shared-cluster" in got.said("warning")


CLEAN = "label,on_demand,purchase,lifetime,watts,electricity\nlab,€3.60,€24000,3,900,€0.25\n"


@pytest.mark.parametrize(
    ("text", "name", "encoding"),
    [
        (
            "Prices 2026;;;;;\r\n\r\nLabel;On-Demand (€/h);Purchase price;Lifetime (months);Watts;Electricity;\r\n"
            "LAB;3,60;24.000,00 €;36;900 W;0,25 €/kWh;\r\n;;;;;;\r\n",
            "p.csv",
            encoding,
        )
        for encoding in ("utf-8-sig", "cp1252", "utf-16")
    ]
    + [
        (
            'Watts,"LABEL",Price,Purchase,Lifetime,Electricity,Notes\n900, "lab" ,EUR 3.60,"24,000",3y,.25,"a, b"',
            "p.csv",
            "utf-8",
        ),
        (
            "currency: EUR\nsystems:\n"
            "- {label: lab, on_demand: 3.6, purchase: 24000, lifetime: 3, watts: 900, electricity: 0.25}",
            "p.yaml",
            "utf-8",
        ),
        (
            "lab:\n  on_demand: €3.60\n  purchase: 24000\n  lifetime: 3 years\n  watts: 900\n  electricity: 0.25\n",
            "p.yml",
            "utf-8",
        ),
    ],
)
def test_price_files_read_the_same_however_they_are_saved(text, name, encoding):
    expected = Tables("report", save("r", made_up(50)), *prices(CLEAN))["costs"]
    assert expected[0]["per_million"] == pytest.approx(20)
    assert Tables("report", "r", *prices(text, name, encoding))["costs"] == expected


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("label;on_demand\n\nlab;1,234\n", "line 3: '1,234' could be 1.234 or 1234"),
        ("label;purchase;lifetime\nlab;24.000;3\n", "line 2: '24.000' could be 24 or 24000"),
        ("label;on_demand\na;1,5\nb;2.5\n", "line 3: '2.5' has another decimal mark"),
        ("label,on_demand\na,$1\nb,€2\n", "line 3: the prices mix two currencies"),
        ("label,on_demand\nlab,3,60\n", "line 2: there are 3 cells under 2 headings"),
        ("label,on_demand,spot\nlab,3,60\nb,2,50,0,90\n", "line 3: there are 5 cells"),
        ("label,on_demand\nlab,1\nlab,2\n", "line 3: 'lab' has a row above"),
        ("label,on_demand\nlab,-1\n", "line 2: '-1' is not a number"),
        ("label,on_demand\nlab,0\n", "line 2: on_demand is 0"),
        ("label,on_demand\nlab,call us\n", "line 2: 'call us' is not a number"),
        ("label,purchase\nlab,100\n", "line 2: a purchase needs a lifetime"),
        ("label,on_demand (per month)\nlab,100\n", "(per month)': that is not a unit"),
        ("label,on_demand,electricty\nlab,1,1\n", "did you mean electricity"),
        ('label,on_demand\n"lab,1\n', "line 2: a quote is never closed"),
        ("lab,3.60\n", "no row has the headings"),
    ],
)
def test_doubtful_price_files_are_refused(text, message):
    error = gradmark("report", save("r", made_up(50)), *prices(text), code=2).stderr
    assert "prices.csv" in error
    assert message in error


WHOLE = """InstanceType,AcceleratorName,AcceleratorCount,vCPUs,GpuInfo,Price,SpotPrice,Region,AvailabilityZone
p3.2xlarge,V100,1.0,8.0,"{'Gpus': [{'Name': 'V100', 'Count': 1}]}",4.0,5.0,west,west-a
p3.2xlarge,V100,1.0,8.0,V100,3.0,,east,east-a
p3.2xlarge,V100,1.0,8.0,V100,3.0,,east,east-a
p3.2xlarge,V100,1.0,8.0,,,1.0,north,north-a
"""
APART = """InstanceType,vCPUs,AcceleratorName,AcceleratorCount,Region,AvailabilityZone,Price,SpotPrice
a2-highgpu-1g,12.0,,,r,r-a,0.75,0.25
a2-highgpu-1g,12.0,,,r,r-b,0.5,0.125
n1-standard-8,8.0,,,r,r-a,0.25,0.125
,,A100,1,r,r-a,3.0,1.0
,,A100,2,r,r-a,6.0,2.0
,,T4,1,r,r-a,0.5,0.25
a3-edgegpu-8g,208.0,,,r,r-a,10.0,3.0
a3-edgegpu-8g-nolssd,208.0,,,r,r-a,10.0,3.0
,,H100,8,r,r-a,80.0,20.0
a4-highgpu-8g,224.0,,,r,r-a,0.0,0.0
,,B200,8,r,r-a,100.0,40.0
a9-highgpu-4g,140.0,,,r,r-a,5.0,1.0
g4-standard-96,96.0,,,r,r-a,6.0,2.0
,,RTXPRO6000,2,r,r-a,3.0,1.0
"""


@pytest.mark.parametrize(
    ("catalogue", "choice", "expected", "basis"),
    [
        (WHOLE, ("--instance", "p3.2xlarge"), [3, 1], "p3.2xlarge in east-a, the lowest of 2 prices"),
        (WHOLE, ("--instance", "lab=p3.2xlarge", "--region", "west"), [4, 5], "in west-a"),
        (APART, ("--instance", "a2-highgpu-1g"), [3.75, 1.25], "a2-highgpu-1g + A100:1 in r-a"),
        (APART, ("--instance", "n1-standard-8+T4:1"), [0.75, 0.375], "+ T4:1"),
        (APART, ("--instance", "a3-edgegpu-8g"), [90, 23], "+ H100:8"),
        (APART, ("--instance", "a3-edgegpu-8g-nolssd"), [90, 23], "+ H100:8"),
        (APART, ("--instance", "a4-highgpu-8g"), [100, 40], "+ B200:8"),
        (APART, ("--instance", "g4-standard-96"), [9, 3], "+ RTXPRO6000:2"),
    ],
)
def test_catalogues(catalogue, choice, expected, basis):
    got = Tables("report", save("r", made_up(50, more=on_gpu("Tesla T4"))), *prices(catalogue), *choice)
    assert got.column("costs", "per_hour") == expected
    assert basis in got["costs"][0]["basis"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("--prices", "vms.csv"), "needs an instance's name"),
        (("--prices", "vms.csv", "--instance", "n1-standard-8"), "n1-standard-8+T4:1"),
        (("--prices", "vms.csv", "--instance", "n1-standrd-8"), "did you mean n1-standard-8"),
        (("--prices", "vms.csv", "--instance", "a2-highgpu-1g", "--region", "r-b"), "in the same zone"),
        (("--prices", "vms.csv", "--instance", "a9-highgpu-4g"), "a9-highgpu-4g+NAME:4"),
        (("--price", "3,60"), "cannot use the price"),
        (("--price", "$1/gpu+€1/core"), "mixes currencies"),
        (("--price", "$1", *JOB, "--budget", "€5"), "two currencies"),
        (("--job", "many"), "--job: cannot use"),
        (("--deadline", "24h"), "need a job"),
        ((*JOB, "--deadline", "24"), "has no unit"),
        (("--interruptions", "0.1"), "go together"),
        (("--baseline", "nobody"), "give one of: lab"),
    ],
)
def test_wrong_options_are_refused(arguments, message):
    prices(APART, "vms.csv")
    assert message in gradmark("report", save("r", made_up(50, more=on_gpu("Tesla T4"))), *arguments, code=2).stderr


def test_runs_in_two_currencies_need_one_price_list():
    save("r", made_up(50, "a", price="$1"), made_up(50, "b", price="€1"))
    assert "two currencies" in gradmark("report", "r", code=2).stderr
    assert Tables("report", "r", "--price", "£3.60").column("results", "currency") == ["GBP", "GBP"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("systems:\n\t- label: lab\n\t  on_demand: 1.5\n", "indent with spaces, not tabs"),
        ("```yaml\nsystems:\n  - {label: lab, on_demand: 1.5}\n```\n", "line 1: it has Markdown's ``` in it"),
    ],
)
def test_a_mistake_in_a_price_yaml_is_named(text, message):
    assert message in gradmark("report", save("r", made_up(50)), *prices(text, "prices.yaml"), code=2).stderr


def test_a_price_yaml_may_have_no_break_spaces():
    text = "systems:\n  - label: lab\n    on_demand: 1.5\n".replace(" ", "\u00a0")
    assert Tables("report", save("r", made_up(50)), *prices(text, "prices.yaml")).column("costs", "per_hour") == [1.5]


@pytest.mark.parametrize(("price", "is_certain"), [("2.05", True), ("2.03", False)])
def test_the_cheapest_is_not_certain_if_the_intervals_overlap(price, is_certain):
    """Each rate is known to 1%."""
    said = Tables("report", save("r", made_up(100, "a", price="1"), made_up(200, "b", price=price))).said("cheapest")
    assert "is cheapest" in said
    assert ("the order is not certain" not in said) == is_certain


@pytest.mark.parametrize(
    ("limit", "price", "doubt"),
    [
        (("--deadline", "2h"), "9", None),
        (("--deadline", "60.3m"), "9", "It may miss the deadline, since its 95% CI reaches 60.6 min."),
        (("--budget", "1.005"), "9", "It may exceed the budget, since its 95% CI reaches 1.01."),
        (
            ("--deadline", "2h"),
            "2.01",
            "The next is b. Their confidence intervals overlap, so the order is not certain.",
        ),
    ],
)
def test_a_decision_says_what_the_intervals_leave_open(limit, price, doubt):
    file = save("r", made_up(100, "a", price="1"), made_up(200, "b", price=price))
    said = Tables("report", file, "--job", "360000", *limit).said("decision")
    assert said.endswith(doubt or "which takes 60.0 min and costs 1.00.")
