"""Runs the slim package's tests on a GPU, prints a table, and leaves one archive of logs and results.

It exits 1 if a test failed or ran out of time, and otherwise 3 if nothing ran on a GPU, as in a rehearsal.
"""

import argparse
import json
import os
import shutil
import signal
import subprocess
import sys
import tarfile
import tempfile
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field
from importlib.util import find_spec
from pathlib import Path
from xml.etree import ElementTree

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("GRADMARK_BUILD", ROOT))
PYTEST = [sys.executable, "-B", "-m", "pytest", "-q", "-p", "no:cacheprovider", "--rootdir", ROOT]
PYTHON_TESTS = {
    "commands": ["gpu/test_commands.py", "gpu/test_language_model_runs.py"],
    "oracle": [
        f"oracle/test_{name}.py" for name in ("models", "language_models", "served_models", "networks", "operations")
    ],
}
# What one of the tests that run side by side may take of the GPU's memory.
BYTES_EACH = 6e9
KEPT = (".log", ".xml", ".json", ".txt", ".html")
running = set()


@dataclass
class Part:
    """One process, so that a crash or a hang costs only its own cases."""

    group: str
    name: str
    command: list
    cases: int = 1
    alone: bool = False
    counts: Counter = field(default_factory=Counter)
    failures: list = field(default_factory=list)
    seconds: float = 0


def output_of(command, **options):
    return subprocess.run([str(word) for word in command], capture_output=True, text=True, timeout=300, **options)


def engine_parts(device):
    program = BUILD / "tests" / ("gradmark-device-tests" if device == "stand-in" else "gradmark-cuda-tests")
    listed = output_of([program, "--gtest_list_tests"], env=os.environ | {"LD_LIBRARY_PATH": wheel_libraries()})
    if listed.returncode != 0:
        sys.exit(f"error: {program} did not start:\n{listed.stderr}")
    suites = {}
    for line in listed.stdout.splitlines():
        if line.startswith("  "):
            suites[next(reversed(suites))].append(line.split()[0])
        elif line.split()[0].endswith("."):
            suites[line.split()[0]] = []
    for suite, cases in suites.items():
        for case in cases:
            group = "models" if suite.startswith("Models") else "engines"
            yield Part(group, suite + case, [program, f"--gtest_filter={suite}{case}", "--gtest_output=xml:report.xml"])
    if device != "cuda":
        return
    if not (sanitizer := shutil.which("compute-sanitizer")):
        print("  compute-sanitizer is not on PATH, so no test runs under it", file=sys.stderr)
        return
    every_kernel = [program, "--gtest_filter=*OnEveryLayer*/fp16", "--gtest_output=xml:report.xml"]
    for tool in ("memcheck", "racecheck"):
        yield Part("sanitizer", tool, [sanitizer, "--tool", tool, "--error-exitcode", 1, *every_kernel])


def python_parts(group):
    """A test's cases share a process where importing the oracles takes longer than they do."""
    files = [ROOT / "tests" / name for name in PYTHON_TESTS[group]]
    for alone in (False, True) if group == "commands" else (False,):
        marks = f"device and {'' if alone else 'not '}alone"
        listed = output_of([*PYTEST, "--collect-only", "-m", marks, *files])
        if listed.returncode != 0:
            command = [*PYTEST, "--collect-only", "--junitxml=report.xml", *files]
            yield Part(group, f"collecting the {group} tests", command)
            return
        cases = [line for line in listed.stdout.splitlines() if "::" in line]
        for name, count in Counter(case.split("[")[0] if group == "oracle" else case for case in cases).items():
            command = [*PYTEST, "-m", marks, "--basetemp=tmp", "--junitxml=report.xml", f"{ROOT}/{name}"]
            yield Part(group, name.split("::")[1], command, count, alone)


def wheel_libraries():
    """For the test programs. gradmark finds these by itself."""
    torch = Path(find_spec("torch").origin).parent
    folders = [torch / "lib", *sorted(torch.parent.glob("nvidia/*/lib")), os.environ.get("LD_LIBRARY_PATH")]
    return ":".join(str(folder) for folder in folders if folder)


def read_report(part, report):
    for case in ElementTree.parse(report).iter("testcase"):
        problems = [*case.findall("failure"), *case.findall("error")]
        part.counts["failed" if problems else "skipped" if case.find("skipped") is not None else "passed"] += 1
        if problems:
            part.failures.append(f"{case.get('name')}: {' '.join(problems[0].get('message', '').split())}")


def run(part, folder, case_seconds, deadline):
    began = time.monotonic()
    if began >= deadline:
        part.counts["not run"] = part.cases
        return
    folder.mkdir(parents=True)
    # Python's tests bound their own cases, and so can still report the others.
    limit = min(deadline - began, case_seconds * (part.cases + (0.5 if part.group in PYTHON_TESTS else 0)))
    libraries = {} if part.group == "commands" else {"LD_LIBRARY_PATH": wheel_libraries()}
    with (folder / "output.log").open("w") as log:
        process = subprocess.Popen(
            [str(word) for word in part.command],
            cwd=folder,
            env=os.environ | libraries | {"GRADMARK_CASE_SECONDS": str(case_seconds)},
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            start_new_session=True,
        )
    running.add(process.pid)
    try:
        outcome = f"ended with code {process.wait(limit)}"
    except subprocess.TimeoutExpired:
        outcome = f"was stopped after {limit:.0f} s"
    kill(process.pid)
    process.wait()
    running.discard(process.pid)
    part.seconds = time.monotonic() - began
    with suppress(OSError, ElementTree.ParseError):
        read_report(part, folder / "report.xml")
    if not part.counts["failed"] and (process.returncode != 0 or not part.counts.total()):
        part.counts["failed"] = max(1, part.cases - part.counts.total())
        part.failures.append(f"{part.name} {outcome}")
    for file in folder.rglob("*"):
        if file.is_file() and file.suffix not in KEPT:
            file.unlink()
    print(f"  {'FAILED' if part.failures else 'ok':6} {part.seconds:4.0f} s  {part.name}", file=sys.stderr, flush=True)


def kill(group):
    with suppress(ProcessLookupError):
        os.killpg(group, signal.SIGKILL)


def find_gpu(folder):
    """Returns what a real run says of it, or ends the check."""
    work = [
        "infer",
        "mnist-mlp",
        "--device",
        "cuda:0",
        "--steps",
        1,
        "--warmup",
        0,
        "--json",
        "--out",
        folder / "first",
    ]
    done = output_of([BUILD / "bin" / "gradmark", *work])
    (folder / "first.log").write_text(done.stdout + done.stderr)
    with suppress(ValueError):
        (result,) = json.loads(done.stdout)
        if gpu := result["machine"]["gpu"]:
            return gpu | {"driver": result["software"].get("nvidia_driver", "unknown")}
    print(done.stderr, file=sys.stderr)
    print("FAILED: nothing ran on a GPU. To rehearse without one, add --device stand-in.")
    sys.exit(3)


def table_of(parts):
    columns = ("passed", "failed", "skipped", "not run")
    lines = [f"{'tests':10}" + "".join(f"{column:>9}" for column in (*columns, "seconds"))]
    for group in dict.fromkeys(part.group for part in parts):
        own = [part for part in parts if part.group == group]
        counts = "".join(f"{sum(part.counts[column] for part in own):9}" for column in columns)
        lines.append(f"{group:10}{counts}{sum(part.seconds for part in own):9.0f}")
    failures = [failure[:200] for part in parts for failure in part.failures]
    more = [f"and {len(failures) - 15} more"] * (len(failures) > 15)
    return "\n".join([*lines, *(f"FAILED {failure}" for failure in failures[:15]), *more])


def verdict_of(parts, gpu):
    """The last line, and the exit code."""
    counts = sum((part.counts for part in parts), Counter())
    if counts["failed"] or counts["not run"]:
        return f"FAILED: {counts['failed']} failed, and {counts['not run']} did not run in time.", 1
    if not gpu or not counts["passed"]:
        return f"FAILED: nothing ran on a GPU, though {counts['passed']} passed without one.", 3
    return f"Passed on {gpu['name']}, driver {gpu['driver']}.", 0


def run_all(parts, jobs, folder, case_seconds, deadline):
    def run_one(part):
        name = "".join(letter if letter.isalnum() else "-" for letter in part.name)
        run(part, folder / part.group / name, case_seconds, deadline)

    # A failure among the models must not use up the time of those that need the whole GPU, so these go first.
    for alone, count in ((True, 1), (False, jobs)):
        pool = ThreadPoolExecutor(count)
        try:
            list(pool.map(run_one, [part for part in parts if part.alone == alone]))
        finally:
            pool.shutdown(wait=False, cancel_futures=True)
            for group in list(running):
                kill(group)
            pool.shutdown()


def parse_arguments():
    parser = argparse.ArgumentParser(prog="./check --gpu", description=__doc__)
    parser.add_argument("only", nargs="*", metavar="TEXT", help="run the tests whose group or name holds one of these")
    parser.add_argument("--device", choices=["cuda", "stand-in", "cpu"], default="cuda", help="the others rehearse")
    parser.add_argument("--out", type=Path, default=Path(), help="the folder for the archive (default: this one)")
    parser.add_argument("--minutes", type=float, help="when to stop (default: 9 on a GPU)")
    parser.add_argument("--jobs", type=int, help="tests side by side (default: by the cores and the GPU's memory)")
    parser.epilog = "In a checkout, `--torch RELEASE` may come first. The default is 2.11."
    args = parser.parse_args()
    if args.jobs is not None and args.jobs < 1:
        parser.error("--jobs must be at least 1")
    wanted = ("torch", "pytest", "torchvision", "timm", "transformers")
    if missing := [name for name in wanted if not find_spec(name)]:
        parser.error(f"{sys.executable} lacks {', '.join(missing)}; install that, or name a Python in GRADMARK_TORCH")
    with suppress(OSError):
        args.out.mkdir(parents=True, exist_ok=True)
    if not args.out.is_dir() or not os.access(args.out, os.W_OK):
        parser.error(f"cannot write to {args.out}; choose another folder with --out")
    return args


def main():
    args = parse_arguments()
    began, is_real = time.monotonic(), args.device == "cuda"
    deadline = began + 60 * (args.minutes or (9 if is_real else 600))
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with tempfile.TemporaryDirectory(prefix="gradmark-check-") as scratch:
        (folder := Path(scratch, time.strftime("gradmark-gpu-check-%Y-%m-%d-%H%M%S"))).mkdir()
        os.environ.update(
            GRADMARK_BUILD=str(BUILD),
            GRADMARK_TEST_DEVICE=args.device,
            GRADMARK_TORCH=sys.executable,
            GRADMARK_CACHE=str(Path(scratch, "cache")),
            RC_PARAMS="seed=1 max_success=30 noshrink=1",
            PYTEST_DISABLE_PLUGIN_AUTOLOAD="1",
            HF_HUB_OFFLINE="1",
            # Tests run side by side, so their threads must not spin.
            OMP_NUM_THREADS="2",
            OMP_WAIT_POLICY="passive",
        )
        version = output_of([BUILD / "bin" / "gradmark", "--version"])
        if "libraries unavailable" in version.stdout:
            sys.exit(version.stderr.replace("warning:", "error:", 1))
        (folder / "version.txt").write_text(version.stdout)
        gpu = find_gpu(folder) if is_real else None
        if is_real and shutil.which("nvidia-smi"):
            (folder / "nvidia-smi.txt").write_text(output_of(["nvidia-smi", "-q"]).stdout)

        with ThreadPoolExecutor() as pool:
            sources = [*map(python_parts, reversed(PYTHON_TESTS)), engine_parts(args.device)]
            parts = [part for found in pool.map(list, sources) for part in found]
        parts = [part for part in parts if any(text in f"{part.group} {part.name}" for text in args.only or [""])]
        if not parts:
            sys.exit(f"error: no test's group or name holds {' or '.join(args.only)}")
        jobs = len(os.sched_getaffinity(0)) * 3 // 4
        jobs = args.jobs or max(1, min(jobs, int(gpu["memory_bytes"] / BYTES_EACH)) if gpu else jobs)
        with suppress(KeyboardInterrupt):
            run_all(parts, jobs, folder, 120 if is_real else 1200, deadline)
        for part in parts:
            if not part.counts.total():
                part.counts["not run"] = part.cases

        verdict, code = verdict_of(parts, gpu)
        summary = f"{table_of(parts)}\n{verdict} It took {time.monotonic() - began:.0f} s."
        (folder / "summary.txt").write_text(summary + "\n")
        archive = args.out / f"{folder.name}.tar.gz"
        with tarfile.open(archive, "w:gz") as packed:
            packed.add(folder, folder.name, filter=lambda member: None if member.issym() else member)
        print(f"\n{summary}\nThe logs and results are in {archive}")
        return code


if __name__ == "__main__":
    sys.exit(main())
