"""The report of an acceptance test, in each format and at the size of a large cluster."""

import base64
import re
from pathlib import Path
from xml.etree import ElementTree

import pytest
from made_up import Tables, made_up, save
from report.made_up_cluster import Cluster
from support.browser import CHROMIUM, Browser
from support.machine import gradmark, need

FRONT = ("--title", "Rack <12> & *more*", "--author", "Platform team", "--notes", "notes.txt")


@pytest.fixture
def server():
    Path("notes.txt").write_bytes("\ufeffDelivered on\r\ntwo pallets.\r\n\r\n<b>Order</b> 4471\r\n".encode())
    return Cluster(1).save("server")


@pytest.mark.parametrize(("status", "verdict"), [("interrupted", "not judged"), ("failed", "FAILED")])
def test_an_interruption_is_not_held_against_the_device(status, verdict):
    more = {"status": status, "suite": {"name": "accept", "entry": 1, "key": "k", "limits": {}}}
    file = save("r", made_up(None, more=more, tenant=1, device="cpu:0", phase="alone"))
    assert ("runs and arithmetic", verdict) in Tables("report", file).column("acceptance", "check", "verdict")


def test_markdown_starts_with_the_certificate(server):
    text = gradmark("report", server, "--format", "md", *FRONT).stdout
    parts = [
        r"# Rack &lt;12&gt; &amp; \*more\*",
        "Platform team",
        "\nDelivered on two pallets.\n\n&lt;b&gt;Order",
        "**Not accepted.**",
    ]
    parts += [
        "| peaks | products | FAILED |",
        "(1) made up for this test",
        "## What to do",
        "16540000003",
        "Signature:",
        "## Findings",
    ]
    places = [text.index(part) for part in parts]
    assert places == sorted(places)


def test_junit_has_a_test_for_each_check(server):
    gradmark("report", server, "-o", "checks.xml", *FRONT)
    (suite,) = ElementTree.parse("checks.xml").getroot()
    failed = {
        case.get("name"): case.find("failure") for case in suite.iter("testcase") if case.find("failure") is not None
    }
    assert set(failed) == {
        "verdict",
        "peaks: products",
        "peaks: memory bandwidth",
        "peaks: host copies",
        "burn-in: outliers",
    }
    assert (suite.get("name"), suite.get("failures")) == ("Rack <12> & *more*", "5")
    assert failed["peaks: products"].get("message").startswith("GPU 3 ")
    assert "Floor: 560 TFLOP/s (made up for this test). What to do: " in failed["peaks: products"].text


def test_the_certificate_prints_on_one_page_and_its_charts_follow(server, tmp_path):
    need(CHROMIUM, "Chromium is not installed")
    gradmark("report", server, "-o", "page.html", *FRONT)
    browser = Browser(tmp_path / "chromium")
    try:
        browser.open("page.html")
        assert browser.complaints() == []
        assert browser.run("[...document.querySelectorAll('figure')].map(one => one.dataset.kind)") == [
            "heatmap",
            "devices",
            "devices",
        ]
        assert browser.run("document.querySelectorAll('.cells_marks > *').length") == 8 * 7
        assert browser.run("document.querySelector('.own:last-of-type').textContent") == "<b>Order</b> 4471"
        browser.run("document.querySelectorAll('#certificate ~ *').forEach(one => one.remove())")
        printed = base64.b64decode(browser.call("Page.printToPDF")["data"])
    finally:
        browser.close()
    assert len(re.findall(rb"/Type /Page\b", printed)) == 1


@pytest.mark.parametrize("nodes", [70, pytest.param(1024, marks=pytest.mark.full)])
def test_a_cluster_s_report_names_its_one_bad_gpu(nodes):
    tables = Tables("report", Cluster(nodes).save("cluster"))
    failed = {row["check"]: row["evidence"] for row in tables["acceptance"] if row["verdict"] == "FAILED"}
    assert set(failed) == {"products", "memory bandwidth", "host copies", "pairs across nodes", "outliers"}
    assert all(set(re.findall(r"node\d+", evidence)) == {f"node{nodes - 1}"} for evidence in failed.values())
    assert all(evidence.startswith("GPU 3 ") for evidence in failed.values())
    assert (tables.column("inventory-summary", "gpus", "nodes"), len(tables["inventory"])) == (
        [(8 * nodes, nodes)],
        8 * nodes,
    )
