"""The results that an acceptance test of many nodes would save, with figures of our choosing."""

import json
import random
from pathlib import Path

from report.made_up import made_up

STAGES = ["inventory", "health", "peaks", "memory", "links", "silent-corruption"]
SUITE = {"name": "accept", "limits": {}, "checks": STAGES, "burn_in_cases": 2, "expect": "8xH100 SXM"}
NAME = "NVIDIA H100 80GB HBM3"
PEAKS = {"products": (700e12, "FLOP/s"), "memory bandwidth": (3e12, "B/s"), "host copies": (55e9, "B/s")}
COLLECTIVES = ["all-reduce", "all-gather", "reduce-scatter", "all-to-all", "broadcast", "send-receive"]


def gpu_of(node, index):
    uuid = f"GPU-{node:06x}{index:02x}-0000-0000-0000-000000000000"
    facts = {"name": NAME, "uuid": uuid, "board_uuid": uuid, "index": index, "memory_bytes": 85_520_809_984}
    return facts | {
        "serial": f"1654{node:06}{index}",
        "pci_address": f"00000000:{index}B:00.0",
        "vbios": "96.00.74.00.01",
        "power_limit_watts": 700,
    }


class Cluster:
    """In it, GPU 3 of the last node is slow and hot, and so is its network port."""

    def __init__(self, nodes):
        self.nodes, self.random = nodes, random.Random(0)
        self.devices = [(node, index) for node in range(nodes) for index in range(8)]

    def near(self, value, *devices):
        return round(value * self.random.uniform(0.98, 1) * (0.4 if (self.nodes - 1, 3) in devices else 1))

    def check(self, stage, **found):
        result = made_up(
            None,
            None,
            {"run": "one", "suite": SUITE | {"title": stage}, **found},
            mode="check",
            model=None,
            check=stage,
        )
        return result | {"status": "checked", "reasons": [], "machine": {"host": "node0"}}

    def each(self, stage, what, **said):
        return [
            {
                "stage": stage,
                "what": what,
                "host": f"node{node}",
                "device": gpu_of(node, index)["uuid"],
                "passed": True,
                "detail": "it is right",
            }
            | said
            for node, index in self.devices
        ]

    def figure(self, what, value, unit, *devices):
        floor = {"value": 0.8 * value, "source": "made up for this test"}
        return {"what": what, "passed": None, "value": self.near(value, *devices), "unit": unit, "floor": floor}

    def matrix(self, devices, rate, slowed):
        ends = [{"host": f"node{node}", "device": gpu_of(node, index)["uuid"]} for node, index in devices]
        rates = [self.near(rate, *((a, b) if slowed else ())) for i, b in enumerate(devices) for a in devices[:i]]
        return {"ends": ends, "bytes": 1 << 28, "bytes_per_second": rates}

    def checks(self):
        hosts = [
            {"host": f"node{node}", "driver": "580.65", "gpus": [gpu_of(node, i) for i in range(8)]}
            for node in range(self.nodes)
        ]
        yield self.check("inventory", inventory=hosts)
        yield self.check("health", checks=self.each("health", "selftest"))
        yield self.check(
            "peaks",
            checks=[
                outcome | self.figure(what, *peak, device)
                for what, peak in PEAKS.items()
                for outcome, device in zip(self.each("peaks", what), self.devices, strict=True)
            ],
        )
        yield self.check("memory", checks=self.each("memory", "pattern"))
        links = [
            {"stage": "links", "host": host["host"], "detail": "8 ranks"} | self.figure(what, 400e9, "B/s")
            for host in hosts
            for what in COLLECTIVES
        ]
        yield self.check(
            "links",
            checks=links,
            pairs=[self.matrix(self.devices[i : i + 8], 300e9, False) for i in range(0, len(self.devices), 8)],
        )
        for rail in range(8 if self.nodes > 1 else 0):
            yield self.check("links", pairs=[self.matrix(self.devices[rail::8], 45e9, True)])
        yield self.check(
            "silent-corruption", checks=self.each("silent-corruption", "training steps", digest="0", kind=NAME)
        )

    def burn_in(self, entry, model, node, index):
        gpu, rate = gpu_of(node, index), self.near(2800, (node, index))
        readings = {
            "gpu_sm_mhz": self.near(1900, (node, index)),
            "gpu_watts": self.near(650),
            "gpu_celsius": 70 + index,
            "gpu_throttled_percent": 0,
        }
        more = {
            "run": "one",
            "suite": SUITE | {"entry": entry, "title": f"train {model}", "key": f"{model}{gpu['uuid']}"},
            "machine": {"host": f"node{node}", "gpu": gpu},
            "seconds": 120,
            "arithmetic_error": 1e-3,
            "steps": [{"at": 10 * i, "seconds": 10, "samples": self.near(10 * rate)} for i in range(12)],
            "telemetry": readings | {"series": [readings | {"at": 30 * i, "seconds": 30} for i in range(4)]},
        }
        result = made_up(
            rate, None, more, model=model, device=gpu["uuid"], tenant=8 * node + index + 1, phase="together"
        )
        return result | {"requested": {"device": gpu["uuid"]}}

    def save(self, folder):
        Path(folder).mkdir()
        runs = (
            self.burn_in(entry, model, *device)
            for entry, model in ((1, "resnet50"), (2, "vit-b16"))
            for device in self.devices
        )
        for number, result in enumerate(one for part in (self.checks(), runs) for one in part):
            Path(folder, f"{number + 1:05}-result.json").write_text(json.dumps(result))
        return folder
