"""Whole runs on the stand-in device, watched through the stand-in NVML."""

import pytest
from machines import STAND_IN, divided_a100, divided_h100, machine, t4
from support.machine import TINY, gradmark, result, results

BRIEFLY = ("infer", *TINY, "--precision", "fp32", "--duration", "0.7s")


def run(*arguments, **options):
    return result(*arguments, program=STAND_IN, **options)


def warnings_of(got):
    return "\n".join(got["warnings"])


def test_a_t4_gives_its_readings_and_its_share_of_the_data_sheet(shared):
    got = run(*BRIEFLY, env=machine(t4(shared)))
    assert (got["case"]["device"], got["case"]["engine"], got["machine"]["gpu"]["name"]) == (
        "cuda",
        "torch",
        "Tesla T4",
    )
    telemetry = got["telemetry"]
    expected = {
        "gpu_celsius": 40,
        "gpu_sm_mhz": 585,
        "gpu_memory_mhz": 5000,
        "gpu_memory_bytes": 1032 << 20,
        "watts": 26.78,
    }
    assert {key: telemetry[key] for key in expected} == pytest.approx(expected, rel=0.02)
    assert telemetry["gpu_percent_from"] == "nvml"
    assert telemetry["samples_per_joule"] == pytest.approx(got["throughput"]["value"] / telemetry["watts"])
    window = [sample for sample in telemetry["series"] if sample["in_window"]]
    assert 0 < len(window) < len(telemetry["series"])
    assert sum(sample["seconds"] for sample in window) >= got["seconds"]
    assert got["peak"]["share"] == pytest.approx(got["flops_per_second"] / 8.1e12)
    assert "PCIe link of x8 where x16" in warnings_of(got)
    assert got["software"]["nvidia_driver"] == "535.54.03"


def test_of_eight_gpus_those_that_cuda_was_given_are_watched(shared):
    gpus = [t4(shared) | {"uuid": f"GPU-{index}0000000", "watts": 10 * (index + 1)} for index in range(8)]
    variables = machine(*gpus) | {"CUDA_VISIBLE_DEVICES": "6,2,5"}
    got = run(*BRIEFLY, "--device", "cuda:1-2", env=variables)
    assert [rank["gpu"]["uuid"] for rank in got["ranks"]] == ["GPU-20000000", "GPU-50000000"]
    assert got["telemetry"]["watts"] == pytest.approx(30 + 60, rel=0.02)
    assert got["peak"]["flops_per_second"] == pytest.approx(2 * 8.1e12)
    assert run(*BRIEFLY, "--ranks", 4, env=variables, code=1)["status"] == "unsupported"


def test_a_mig_slice_is_timed_by_events_and_its_power_is_the_boards(shared):
    board = divided_a100(shared)
    done = gradmark(*BRIEFLY, "--device", "MIG-20000000-0000", program=STAND_IN, env=machine(board))
    assert "(from CUDA events)" in done.stdout
    assert "the whole board" in done.stdout
    got = result("report", "gradmark-results")
    assert (got["machine"]["gpu"]["uuid"], got["machine"]["gpu"]["mig_profile"]) == ("MIG-20000000-0000", "1g.20gb")
    assert got["telemetry"]["gpu_percent"] == pytest.approx(100 * got["queue"]["busy_share"])
    assert got["telemetry"]["gpu_memory_bytes"] == pytest.approx(12 << 20)
    assert got["telemetry"]["watts"] == pytest.approx(67.03, rel=0.02)
    assert got["peak"]["flops_per_second"] == pytest.approx(19.5e12 * 14 / 108)


def test_hoppers_slices_have_gpm_and_their_board_counts_once(shared):
    board = divided_h100(shared)
    visible = ",".join(instance["uuid"] for instance in board["instances"][2:])
    variables = machine(board) | {"CUDA_VISIBLE_DEVICES": visible}
    got = run(*BRIEFLY, "--ranks", 2, env=variables)
    assert (got["telemetry"]["gpu_sm_percent"], got["telemetry"]["gpu_tensor_percent"]) == pytest.approx((62.5, 30))
    assert got["telemetry"]["watts"] == pytest.approx(120, rel=0.02)
    assert "NCCL does not work between MIG" in run("train", *TINY, "--ranks", 2, env=variables, code=1)["reasons"][0]


def test_a_vgpu_has_no_power_and_is_warned_of_without_a_licence():
    vgpu = {"name": "GRID A100-4C", "uuid": "GPU-10000000", "capability": 80, "memory_mib": 4096, "percent": 97}
    got = run(*BRIEFLY, env=machine(vgpu | {"virtualization": 2, "licensed": 0}))
    assert got["machine"]["gpu"]["vgpu_profile"] == "A100-4C"
    assert got["telemetry"]["watts"] is got["telemetry"]["samples_per_joule"] is got["telemetry"]["gpu_celsius"] is None
    assert "no licence" in warnings_of(got)


@pytest.mark.parametrize("library", ["nvml", "old-nvml"])
def test_a_sick_gpu_is_warned_of_as_far_as_the_library_tells(shared, library):
    sick = {
        "reasons": 0x24,
        "processes": 3,
        "errors_a_second": 100,
        "xid": 48,
        "nvlinks": [True, False],
        "power_limit": 60,
    }
    got = run(*BRIEFLY, env=machine(t4(shared) | sick, library=library))
    for expected in (
        "throttled (power cap, heat) 100%",
        "585 of 1590 MHz",
        "corrected ECC errors",
        "NVLink 1 down",
        "60 W",
    ):
        assert expected in warnings_of(got)
    assert ("2 other processes" in warnings_of(got)) == ("Xid 48" in warnings_of(got)) == (library == "nvml")
    assert got["telemetry"]["watts"] == pytest.approx(26.78, rel=0.02)


def test_a_gpu_that_is_lost_during_the_run_gives_no_figure(shared):
    got = run(
        "infer", *TINY, "--precision", "fp32", "--duration", "6s", env=machine(t4(shared) | {"lost_after": 5}), code=1
    )
    assert (got["status"], got["throughput"]) == ("invalid", None)
    assert "fell off the bus" in got["reasons"][0]
    series = got["telemetry"]["series"]
    assert (series[0]["gpu_celsius"], series[-1]["gpu_celsius"]) == (40, None)


def test_doctor_lists_slices_and_profiles_and_says_what_to_do(shared):
    vgpu = {"name": "GRID A100-2-10C", "uuid": "GPU-10000000", "virtualization": 2, "licensed": 0}
    variables = machine(t4(shared), divided_a100(shared), vgpu)
    text = gradmark("doctor", program=STAND_IN, env=variables).stdout
    for expected in (
        "Tesla T4",
        "MIG 1g.20gb",
        "MIG-30000000-0000",
        "A100-2-10C",
        "libtorch",
        "reseat the card",
        "licence server",
    ):
        assert expected in text
    assert len(results("doctor", env=variables)["gpus"]) == 7
    assert "reboot" in gradmark("doctor", env=machine(start_error=18)).stdout


def test_an_old_driver_is_explained_and_the_cpu_does_not_stand_in(shared):
    got = run("train", *TINY, env=machine(t4(shared), cuda=11070), code=1)
    assert got["status"] == "unsupported"
    assert "runs CUDA up to 11.7" in got["reasons"][0]


def test_a_cpu_build_beside_a_gpu_says_so(shared):
    if results("doctor")["built_with_cuda"]:
        pytest.skip("this is the CUDA build")
    assert "has no CUDA" in warnings_of(result("infer", *TINY, "--steps", 1, env=machine(t4(shared))))
