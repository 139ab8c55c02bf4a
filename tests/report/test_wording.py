"""A report leads with its answer, names only what differs, and shows numbers that people can read."""

import json
import re

from made_up import Tables, made_up, save
from support.machine import LEAST, gradmark


def test_one_system_alone_is_neither_fastest_nor_cheapest():
    tables = Tables("report", save("r.json", made_up(10, batch=1), made_up(40, batch=8)), "--price", 3.6)
    assert {"fastest", "cheapest"}.isdisjoint(finding["kind"] for finding in tables.findings)
    assert re.fullmatch(r"\w+ training reaches 40.0 images/s \(batch 8\)\.", tables.said("throughput"))


def test_with_prices_the_cheapest_comes_first_and_without_them_the_fastest():
    assert Tables("report", save("r.json", made_up(10, "a"), made_up(20, "b"))).findings[0]["kind"] == "fastest"
    priced = save("r.json", made_up(10, "a", price="1"), made_up(20, "b", price="5"))
    assert re.match(r"For \w+ training, a is cheapest", Tables("report", priced).findings[0]["text"])


def test_a_page_scales_its_numbers_and_has_no_backticks_while_programs_get_the_values():
    probe = made_up(92_675_939_408, mode="probe", model=None)
    probe["throughput"]["unit"] = "FLOP/s"
    file = save("r.json", probe, made_up(9, emulate=2375.0), made_up(8, emulate=100.0), made_up(7, latency_limit=0.02))
    page = gradmark("report", file, "--format", "html").stdout
    shown = re.sub(
        r"<script.*?</script>|<style.*?</style>|<code>.*?</code>|<pre>.*?</pre>|<!--.*?-->|<[^>]+>",
        " ",
        page,
        flags=re.DOTALL,
    )
    assert [text for text in ("92,675", "2375.0", " 0.02 ", "`") if text in shown] == []
    assert all(text in shown for text in ("92.7 G", "2,375 images/s", "20.0 ms"))
    assert Tables("report", file).column("results", "emulate")[1] == "2375.0"


def test_every_chart_has_its_own_title_and_timelines_have_throughput_and_all_ranks():
    gradmark("train", *LEAST, "--ranks", 2, "--optimizer", "sgd", "--duration", "1.5s", "--out", "out")
    gradmark("train", *LEAST, "--ranks", "1,2", "--optimizer", "adam", "--duration", "1.5s", "--out", "out")
    page = gradmark("report", "out", "--format", "html").stdout
    charts = [
        json.loads(text) for text in re.findall(r'<figure[^>]*><script type="application/json">(.*?)</script>', page)
    ]
    assert len({chart["title"] for chart in charts}) == len(charts) > 4
    (both,) = [chart["data"] for chart in charts if chart["title"].endswith("over time") and "sgd" in chart["title"]]
    assert {point.get("series") for point in both} == {None, "rank 0", "rank 1"}
    (job,) = [row for row in Tables("report", "out")["throughput"] if row["optimizer"] == "sgd"]
    curve = [point["y"] for point in both if point["reading"] == "throughput (images/s)"]
    assert min(curve) <= job["throughput"] <= max(curve)


def test_repeats_get_a_mean_and_cold_and_warm_are_told_apart():
    assert re.search(r"mean of cases 1, 2: .* \(95% CI", gradmark("train", *LEAST, "--steps", 2, "--repeat", 2).stdout)
    listed = [line.split(None, 1)[1] for line in gradmark("suite", "storage", "--dry-run").stdout.splitlines() if line]
    assert len(set(listed)) == len(listed)


def test_warnings_name_the_row_that_the_table_shows():
    tenants = [made_up(5, more={"run": "0" * 32}, tenant=1, phase=phase) for phase in ("alone", "together")]
    file = save("r.json", *tenants, made_up(6, batch=1), made_up(7, more={"warnings": ["it was noisy"]}, batch=2))
    assert "warning: case 2: it was noisy" in gradmark("report", file).stderr


def test_help_keeps_an_option_apart_from_its_text():
    lines = gradmark("launch", "--help").stdout.splitlines()
    assert "  --toleration KEY[=VALUE][:EFFECT]" in lines
    assert max(map(len, gradmark("train", "--help").stdout.splitlines())) <= 120


def test_launch_takes_a_replaced_tools_command():
    assert "--model=resnet50" in gradmark("launch", "tfjob", "--", "tf_cnn_benchmarks", "--model=resnet50").stdout
