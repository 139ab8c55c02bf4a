"""The HTML report in a real browser, and the schema of the results behind it."""

import json
from pathlib import Path
from xml.etree import ElementTree

import pytest
from made_up import SCHEMA_1, made_up, on_gpu, save, served
from support.browser import CHROMIUM, Browser
from support.machine import ROOT, TINY, gradmark, need, results, wait_for

CHARTS = """[...document.querySelectorAll("figure")].map(figure => ({
  kind: figure.dataset.kind,
  texts: [...figure.querySelectorAll("svg text")].map(text => text.textContent),
  marks: [...figure.querySelectorAll("svg .role-mark > *")].map(mark => {
    const {x, y, width, height} = mark.getBBox(), {e, f} = mark.getCTM();
    return {layer: mark.parentNode.classList[2].replace("_marks", ""), x: x + e, y: y + f, width, height,
            dashes: mark.getAttribute("stroke-dasharray")};
  }),
}))"""


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    need(CHROMIUM, "Chromium is not installed")
    opened = Browser(tmp_path_factory.mktemp("chromium"))
    yield opened
    opened.close()


@pytest.fixture(scope="module")
def real(tmp_path_factory, shards):
    out = tmp_path_factory.mktemp("real")
    common = ("--out", out, "--price", "$3.60", "--label", "lab", "--threads", 1)
    gradmark("train", *TINY, "--data", shards, "--duration", "1.2s", "--profile", *common)
    gradmark("train", *TINY, "--ranks", "1,2", "--steps", 3, "--project", 8, *common)
    gradmark("infer", "resnet18", "--image-size", 32, "--batch", "1,2,9999999", "--steps", 6, "--warmup", 1, *common)
    return out


def charts_in(browser, file, **options):
    browser.open(file, **options)
    assert browser.complaints() == []
    assert browser.requests() == [Path(file).resolve().as_uri()]
    charts = {}
    for chart in browser.run(CHARTS):
        charts.setdefault(chart["kind"], []).append(chart)
    return charts


def page_of(*found, options=()):
    gradmark("report", save("r", *found), *options, "-o", "report.html")
    return "report.html"


def marks(chart, layer):
    return [mark for mark in chart["marks"] if mark["layer"] == layer]


def test_servers_are_drawn_against_their_limits(browser):
    found = [served("a", "2", *point) for point in [(1, 100, 20, 10), (16, 1000, 200, 15), (64, 2000, 900, 30)]]
    first_token, each_token = charts_in(browser, page_of(*found, options=("--ttft-limit", "500ms")))["load"]
    (limit,), (missed,) = marks(first_token, "limit"), marks(first_token, "missed")
    assert max(point["x"] for point in marks(first_token, "points")) < limit["x"] < missed["x"]
    assert [len(marks(each_token, layer)) for layer in ("limit", "points", "missed")] == [0, 2, 1]


def test_a_load_has_whiskers_where_its_trial_gave_both_ends(browser):
    def intervals(**ends):
        return {"intervals": [{"metric": key, "low": low, "high": high} for key, (low, high) in ends.items()]}

    found = [
        served("a", "2", 1, 100, 20, 10),
        served("a", "2", 8, 600, 40, 15, intervals(tokens_per_second=(500, 700), first_token_p99_ms=(20, 80))),
        served("a", "2", 16, 1100, 80, 20, intervals(first_token_p99_ms=(70, None))),
    ]
    first_token, each_token = charts_in(browser, page_of(*found))["load"]
    few, _, many = sorted(marks(first_token, "points"), key=lambda point: point["x"])
    (upright,), (sideways,) = marks(first_token, "intervals"), marks(first_token, "spans")
    assert upright["height"] / (few["y"] - many["y"]) == pytest.approx(200 / 1000, abs=0.02)
    assert sideways["width"] == pytest.approx(many["x"] - few["x"], abs=3)
    assert [len(marks(each_token, layer)) for layer in ("intervals", "spans")] == [1, 0]


def test_time_and_cost_have_the_intervals_of_the_rate(browser):
    wide = {"throughput": {"low": 1000 / 11, "high": 1000 / 9}}
    none = {"throughput": {"low": None, "high": None}}
    page = page_of(made_up(100, "a", wide, price="1"), made_up(200, "b", none, price="1"))
    (frontier,) = charts_in(browser, page)["frontier"]
    quick, slow = sorted(marks(frontier, "points"), key=lambda point: point["x"])
    (upright,), (sideways,) = marks(frontier, "intervals"), marks(frontier, "spans")
    # From 0.9 to 1.1 of the slow one's time and cost, of which the quick one has half.
    assert sideways["width"] / (slow["x"] - quick["x"]) == pytest.approx(0.4, abs=0.03)
    assert upright["height"] / (quick["y"] - slow["y"]) == pytest.approx(0.4, abs=0.03)


def test_tenants_have_a_whisker_for_each_bar(browser):
    found = [
        made_up(rate, more={"throughput": {"low": 0.9 * rate, "high": 1.1 * rate}}, tenant=one, phase=phase)
        for phase, rate in (("alone", 100), ("together", 50))
        for one in (1, 2)
    ]
    (chart,) = (one for one in charts_in(browser, page_of(*found))["stack"] if "all at once" in one["texts"])
    longest = max(bar["width"] for bar in marks(chart, "bars"))
    assert sorted(one["width"] / longest for one in marks(chart, "intervals")) == pytest.approx([0.2, 0.4], abs=0.02)


def test_a_server_has_its_throughput_over_time(browser):
    steps = [{"at": at, "seconds": 1, "input_wait": 0, "samples": 90 + 10 * at} for at in range(3)]
    page = page_of(served("a", "2", 1, 100, 20, 10, endpoint="http://gpu:8000/v1") | {"steps": steps})
    (chart,) = charts_in(browser, page)["timeline"]
    assert "time since the trial began (s)" in chart["texts"]
    assert any("tokens/s" in text for text in chart["texts"])


def test_median_latencies_and_bus_bandwidths_have_whiskers(browser):
    def timed(batch, *seconds):
        steps = [{"at": at, "seconds": one, "input_wait": 0, "samples": batch} for at, one in enumerate(seconds)]
        median = 1000 * sorted(seconds)[len(seconds) // 2]
        return made_up(100, more={"steps": steps, "latency_ms": {"p50": median}}, batch=batch, mode="infer")

    found = [timed(1, *(0.01 + step % 7 / 1000 for step in range(49))), timed(2, 0.02), timed(2, 0.022), timed(4, 0.04)]
    sweep = [
        {"bytes": size, "seconds": 1, "bytes_per_second": 1e9, "bus_bytes_per_second": 1e9} | ends
        for size, ends in ((1024, {"least_seconds": 0.9, "most_seconds": 1.2}), (4096, {}))
    ]
    found.append(made_up(1e9, more={"communication": {"sweep": sweep}}, mode="probe", ranks=2))
    charts = charts_in(browser, page_of(*found))["lines"]
    for axis, expected in (("median latency of a step (ms)", 2), ("bus bandwidth (GB/s)", 1)):
        (chart,) = (one for one in charts if axis in one["texts"])
        assert len(marks(chart, "intervals")) == expected


def test_a_sweep_writes_a_report_that_draws_what_was_measured(browser, real):
    charts = charts_in(browser, real / "report.html")
    assert charts.keys() == {"bars", "frontier", "scaling", "lines", "stack", "roofline", "timeline"}
    found = results("report", real)
    rates = sorted((got["throughput"]["value"] for got in found if got["case"]["mode"] == "train"), reverse=True)
    (training,) = (chart for chart in charts["bars"] if "resnet18 train" in chart["texts"])
    widths = [bar["width"] for bar in sorted(marks(training, "bars"), key=lambda bar: bar["y"])]
    assert [width / widths[0] for width in widths] == pytest.approx([rate / rates[0] for rate in rates], abs=0.01)
    assert len(marks(training, "intervals")) == 3
    assert "throughput (images/s)" in training["texts"]

    (scaling,) = charts["scaling"]
    assert [len(marks(scaling, layer)) for layer in ("points", "projections", "ideal")] == [2, 2, 1]
    assert len({marks(scaling, layer)[0]["dashes"] for layer in ("measured", "projected", "ideal")}) == 3
    assert any(text.endswith("%") for text in scaling["texts"])
    (layers,) = (got["profile"]["layers"] for got in found if got["profile"])
    assert len(marks(charts["roofline"][0], "points")) == sum(layer["flops"] > 0 for layer in layers)
    assert marks(charts["timeline"][0], "warmup0")[0]["width"] > 0
    assert "CPU use (%)" in charts["timeline"][0]["texts"]
    kinds = browser.run('[...document.querySelectorAll("#findings li")].map(item => item.dataset.kind)')
    assert list(dict.fromkeys(kinds))[:5] == ["scaling", "cost", "throughput", "bottleneck", "did not fit"]

    charts_in(browser, real / "report.html", width=360)
    assert browser.run("document.documentElement.scrollWidth") <= 360


def test_caches_tenants_power_and_the_frontier(browser):
    series = [{"at": at, "seconds": 1, "gpu_percent": 90, "gpu_watts": 60 + at} for at in range(8)]
    busy = on_gpu("Tesla T4") | {"telemetry": {"series": series}, "window": {"warmup_seconds": 3}}
    found = [made_up(100, "a", busy, price="1"), made_up(400, "b", price="8"), made_up(50, "c", price="2")]
    found += [
        made_up(rate * ranks, "d", mode="data", data="/d", ranks=ranks, cache=cache)
        for ranks in (1, 2)
        for cache, rate in (("cold", 10), ("warm", 40))
    ]
    found += [
        made_up(rate, "b", device=f"cpu:{tenant}", tenant=tenant, phase=phase)
        for phase, rate in (("alone", 300), ("together", 250))
        for tenant in (1, 2)
    ]
    charts = charts_in(browser, page_of(*found))
    widths = [bar["width"] for bar in marks(charts["bars"][-1], "bars")]
    assert [width / widths[0] for width in widths] == pytest.approx([1, 4, 2, 8], rel=0.01)
    assert {"1 rank: cold", "2 ranks: warm"} <= set(charts["bars"][-1]["texts"])

    first, _, second, _, whole = marks(charts["stack"][0], "bars")
    assert (second["x"], second["y"]) == pytest.approx((first["x"] + first["width"], first["y"]), abs=0.5)
    assert 2 * first["width"] / whole["width"] == pytest.approx(500 / 400, rel=0.01)

    (frontier,) = charts["frontier"]
    assert (len(marks(frontier, "points")), len(marks(frontier, "rings"))) == (3, 2)
    assert {"a", "b"} <= set(frontier["texts"])
    (timeline,) = charts["timeline"]
    assert {"GPU use (%)", "GPU power (W)"} <= set(timeline["texts"])
    assert [
        point["x"] < marks(timeline, "warmup1")[0]["x"] + marks(timeline, "warmup1")[0]["width"]
        for point in marks(timeline, "points1")
    ] == [True] * 3 + [False] * 5


def test_hostile_labels_hover_and_saving(browser):
    labels = [
        "</script><script>alert(1)</script>",
        '"><img src=x onerror=alert(2)>',
        "<!--<script>'+alert(3)+'{{body}}",
        "__proto__",
    ]
    found = [made_up(50 * batch, label, batch=batch, price="1") for label in labels for batch in (1, 2)]
    charts = charts_in(browser, page_of(*found))
    assert set(labels) <= set(charts["lines"][0]["texts"])
    assert browser.run('document.querySelectorAll("img, [onerror]").length') == 0

    spot = browser.run("""{
      const bar = document.querySelector(".bars_marks path");
      bar.scrollIntoView({block: "center"});
      const box = bar.getBoundingClientRect();
      ({x: box.x + 20, y: box.y + 3})
    }""")
    browser.call("Input.dispatchMouseEvent", type="mouseMoved", **spot)
    tip = wait_for(lambda: browser.run('document.querySelector("#tip:not([hidden])")?.textContent'), seconds=10)
    assert tip.splitlines()[:3] == [labels[0], "batch 2", "100 images/s"]

    browser.call("Page.setDownloadBehavior", behavior="allow", downloadPath=str(Path.cwd()))
    browser.run('document.querySelector(".save").click()')
    (file,) = wait_for(lambda: list(Path().glob("*.svg")), seconds=20)
    picture = ElementTree.parse(file)
    assert f"{labels[0]}: batch 2" in [node.text for node in picture.iter()]
    assert not [node for node in picture.iter() if node.tag.endswith(("script", "img"))]
    assert browser.complaints() == []


def test_a_long_table_sorts_and_filters_all_its_rows(browser):
    charts = charts_in(browser, page_of(*[made_up(10 * rate, f"node-{rate}") for rate in range(1, 251)]))
    assert len(marks(charts["bars"][0], "bars")) == 24
    browser.run('var box = document.querySelector("[data-name=throughput]")')
    systems = '[...box.querySelector("tbody").rows].map(row => row.cells[0].textContent)'
    assert len(browser.run(systems)) == 100
    for first in ("node-1", "node-250"):
        browser.run('[...box.querySelectorAll("th")].find(th => th.textContent == "throughput").click()')
        assert browser.run(systems)[0] == first
    browser.run('box.querySelector("input").value = "node-17 "; box.querySelector("input").oninput()')
    assert len(browser.run(systems)) == 11


SCHEMA = json.loads((ROOT / "docs" / "result.schema.json").read_text())
TYPES = {
    "object": dict,
    "array": list,
    "string": str,
    "number": (int, float),
    "integer": int,
    "boolean": bool,
    "null": type(None),
}


def fits(value, schema):
    """The keywords of JSON Schema that ours uses."""
    parts = []
    if isinstance(value, dict):
        rules = schema.get("properties", {})
        parts = [(item, rules.get(key, schema.get("additionalProperties", {}))) for key, item in value.items()]
        if not set(schema.get("required", [])) <= value.keys():
            return False
    if isinstance(value, list):
        parts = [(item, schema.get("items", {})) for item in value]
    if "$ref" in schema:
        parts.append((value, SCHEMA["$defs"][schema["$ref"].split("/")[-1]]))
    if "if" in schema:
        parts.append((value, schema["then" if fits(value, schema["if"]) else "else"]))
    types = schema.get("type", list(TYPES))
    return (
        any(isinstance(value, TYPES[name]) for name in ([types] if isinstance(types, str) else types))
        and value in schema.get("enum", [schema.get("const", value)])
        and all(fits(*part) for part in parts)
    )


def test_results_fit_the_published_schema(real):
    old = json.loads(SCHEMA_1.read_text())
    assert all(fits(got, SCHEMA) for got in [old, *results("report", real)])
    assert old.keys() <= SCHEMA["properties"].keys()
    for wrong in ({"throughput": None}, {"status": "failed"}, {"steps": [{"at": "noon"}]}, {"schema": 2}):
        assert not fits(old | wrong, SCHEMA)
