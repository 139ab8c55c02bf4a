"""Machines for the stand-in NVML, with the values that real GPUs reported to nvidia-smi."""

import json
import re
from pathlib import Path
from xml.etree import ElementTree

from support.machine import BUILD

# A gradmark whose worker has the stand-in device in place of CUDA.
STAND_IN = BUILD / "tests" / "stand-in" / "bin" / "gradmark"

FIELDS = {
    "memory_mib": "fb_memory_usage/total",
    "used_mib": "fb_memory_usage/used",
    "percent": "utilization/gpu_util",
    "celsius": "temperature/gpu_temp",
    "watts": ".//power_draw",
    "default_power_limit": ".//default_power_limit",
    "power_limit": ".//default_power_limit",
    "sm_mhz": "clocks/sm_clock",
    "memory_mhz": "clocks/mem_clock",
    "max_sm_mhz": "max_clocks/sm_clock",
    "width": ".//current_link_width",
    "max_width": ".//max_link_width",
    "sms": "device_attributes/shared/multiprocessor_count",
    "id": "gpu_instance_id",
}


def numbers_of(element):
    found = {key: re.match(r"[\d.]+", element.findtext(path, "")) for key, path in FIELDS.items()}
    return {key: float(match[0]) for key, match in found.items() if match}


def captured(shared, name, capability):
    gpu = ElementTree.parse(shared / "nvidia_smi" / name).find("gpu")
    named = {"name": gpu.findtext("product_name"), "uuid": gpu.findtext("uuid"), "capability": capability, "reasons": 0}
    instances = [
        numbers_of(instance) | {"name": f"{named['name']} MIG 1g.20gb", "uuid": f"MIG-{index}0000000-0000"}
        for index, instance in enumerate(gpu.findall("mig_devices/mig_device"))
    ]
    # Instances need not be in consecutive places.
    return numbers_of(gpu) | named | ({"instances": [None, *instances]} if instances else {})


def t4(shared):
    return captured(shared, "tesla-t4.xml", 75)


def divided_a100(shared):
    return captured(shared, "a100-sxm4-v12.xml", 80)


def divided_h100(shared):
    text = (shared / "nvidia_smi" / "h100-mig__590.48.01.txt").read_text()
    name, uuid = re.search(r"GPU 0: (.+) \(UUID: (\S+)\)", text).groups()
    slices = re.findall(r"MIG (\dg\.(\d+)gb) +Device +(\d): \(UUID: (\S+)\)", text)
    counts = re.findall(r"Multiprocessor count +: (\d+)", text)
    instances = [
        {
            "name": f"{name} MIG {profile}",
            "uuid": own,
            "id": int(index),
            "sms": int(sms),
            "memory_mib": 1000 * int(size),
        }
        | {"used_mib": 10, "sm_percent": 60 + int(index), "tensor_percent": 30}
        for (profile, size, index, own), sms in zip(slices, counts, strict=False)
    ]
    # The capture's UUIDs are masked with zeros, and its first instance's would equal the board's.
    return {
        "name": name,
        "uuid": uuid.replace("0", "f"),
        "capability": 90,
        "gpm": 1,
        "watts": 120,
        "instances": instances,
    }


def machine(*gpus, library="nvml", **more):
    """Returns the variables under which a program finds these GPUs."""
    Path("machine.json").write_text(json.dumps({"driver": "535.54.03", "cuda": 12020, "gpus": gpus} | more))
    return {"STAND_IN_NVML": str(Path("machine.json").resolve()), "LD_LIBRARY_PATH": str(BUILD / "tests" / library)}
