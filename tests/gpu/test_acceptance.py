"""Acceptance tests of healthy and faulty GPUs, on the stand-in device and the stand-in NVML."""

from pathlib import Path

import pytest
from machines import STAND_IN, machine, t4
from support.machine import gradmark, results

H100 = {
    "name": "NVIDIA H100 PCIe",
    "uuid": "GPU-10000000",
    "capability": 90,
    "memory_mib": 81559,
    "used_mib": 1,
    "reasons": 0,
    "width": 16,
    "max_width": 16,
    "nvlinks": [True] * 12 + [False] * 6,
}


def accept(*gpus, code):
    """Returns the health check's line, and the findings of the last GPU."""
    Path("s.yaml").write_text(
        "together: 1s\nlimits: {outlier: 1}\ncases:\n  - {infer: mnist-mlp, batch: 2, precision: fp32, warmup: 0}\n"
    )
    done = gradmark("suite", "s.yaml", "--steps", 2, "--out", "out", program=STAND_IN, env=machine(*gpus), code=code)
    (line,) = (line for line in done.stdout.splitlines() if line.startswith("  health"))
    last = results("report", "out")[-1]
    assert [finding["text"] for finding in last["health_findings"]] == last["health"]
    return line, {finding["kind"]: finding["severity"] for finding in last["health_findings"]}


def test_a_power_capped_h100_with_idle_nvlinks_passes():
    capped = H100 | {"reasons": 0x4}
    line, findings = accept(capped, capped | {"uuid": "GPU-20000000"}, code=0)
    assert findings == {"power_cap": "warning", "nvlink": "warning"}
    assert "passed" in line
    assert "power cap" in line


def test_a_t4_at_x8_passes(shared):
    line, findings = accept(t4(shared), code=0)
    assert "passed" in line
    assert findings == {"pcie_link": "warning"}


@pytest.mark.parametrize(
    ("fault", "kind"),
    [
        ({"reasons": 0x24}, "heat"),
        ({"reasons": 0x88}, "power_brake"),
        ({"reasons": 0x8}, "hardware_slowdown"),
        ({"errors_a_second": 1e9, "errors_are_uncorrected": True}, "uncorrected_ecc"),
        ({"xid": 48}, "xid"),
        ({"later_width": 8}, "pcie_link"),
        ({"later_nvlinks": [True] * 11 + [False] * 7}, "nvlink"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_real_fault_fails(fault, kind):
    line, findings = accept(H100 | fault, code=1)
    assert "FAILED" in line
    assert findings[kind] == "fault"


def test_links_below_those_of_a_like_card_fail():
    line, _ = accept(H100, H100 | {"uuid": "GPU-20000000", "width": 8, "nvlinks": [False] * 18}, code=1)
    assert "is x8 where another card of its model has x16" in line
    assert "0 of its NVLinks are up where another card of its model has 12" in line
    assert "GPU-10000000" not in line
