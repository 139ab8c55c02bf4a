"""--endpoint against a scripted server: known times, and each trap that other clients fall into."""

import json
import os
import shutil
import signal
import subprocess
import time
from pathlib import Path

import pytest
from scripted import FIRST, Scripted
from support.machine import BUILD, GRADMARK, finish, free_port, gradmark, result, results, start, wait_for

KEY = "sk-test-0123456789abcdefghij"
SHORT = ("--prompt-tokens", 25, "--new-tokens", 4, "--warmup", 0)


@pytest.fixture(autouse=True)
def _no_key_of_the_users(monkeypatch):
    monkeypatch.delenv("OPENAI_API_KEY", raising=False)


def measure(server, *options, **more):
    usual = [
        word
        for name, value in zip(SHORT[::2], SHORT[1::2], strict=True)
        if name not in options
        for word in (name, value)
    ]
    return result("infer", "org/Model-8B", "--endpoint", server.url, *usual, *options, **more)


def said(got):
    return " ".join(got["reasons"] + got["warnings"] + got["notes"])


def test_known_times_come_back_and_an_empty_chunk_is_no_token():
    with Scripted(lambda one: one.answer(first=0.15, gap=0.03)) as server:
        got = measure(server, "--concurrency", 4, "--requests", 24, "--price", 3.6, "--label", "rented")
    generation = got["generation"]
    for key, least in {"first_token_ms": 150, "tpot_ms": 30, "inter_token_ms": 30, "request_ms": 240}.items():
        assert 0.97 * least < generation[key]["p50"] < 1.3 * least
        (interval,) = [one for one in generation["intervals"] if one["metric"] == f"generation.{key}.p50"]
        assert interval["low"] <= generation[key]["p50"] <= interval["high"]
    counts = [generation[key] for key in ("requests", "failed", "prompt_tokens", "new_tokens", "cached_tokens")]
    assert counts == [24, 0, 24 * 25, 24 * 4, None]
    throughput = got["throughput"]
    assert 0.75 * 16 / 0.24 < throughput["value"] < 16 / 0.24
    assert throughput["low"] < throughput["value"] < throughput["high"]
    assert got["cost"]["per_million_samples"] == pytest.approx(1000 / throughput["value"])
    assert generation["send_lag_ms"]["p50"] < generation["first_token_ms"]["p50"] - 149
    assert {key for key, value in got["machine"].items() if value} == {"host"}
    assert (got["machine"]["host"], got["case"]["engine"], got["bottleneck"]["kind"]) == (server.url[7:-3], None, None)
    sent = server.seen[-1]
    assert (sent["path"], sent["model"], sent["ignore_eos"]) == ("/v1/chat/completions", "org/Model-8B", True)
    assert "Authorization" not in sent["headers"]


def test_arrivals_do_not_wait_for_answers_so_the_queue_counts():
    with Scripted(lambda one: one.answer(first=0.025, gap=0), slots=1) as server:
        got = measure(server, "--rate", 200, "--requests", 60, "--ttft-limit", "200ms", "--strict", code=1)
    assert got["generation"]["first_token_ms"]["p90"] > 54 * 25 - 300
    assert "the queue grew" in said(got)
    assert "interval is wide" not in said(got)
    assert 0 < got["generation"]["goodput"] < 0.4 * got["serving"]["rate"]


def test_the_search_stays_below_what_the_server_can_sustain_even_with_a_loose_limit():
    with Scripted(lambda one: one.answer(first=0.03, gap=0), slots=3) as server:
        loose = measure(server, "--ttft-limit", "60s", "--requests", 80)
        tight = measure(server, "--ttft-limit", "45ms", "--requests", 12, "--out", "out")
        none = measure(server, "--ttft-limit", "20ms", code=1)
    assert 50 < loose["serving"]["rate"] < loose["serving"]["capacity"] < 100
    assert "too few requests to give a p99" in said(loose)
    assert all(one["passed"] == (one["first_token_p99_ms"] <= 45) for one in tight["serving"]["trials"])
    assert "requests/s keep p99 TTFT within 45.0 ms" in gradmark("report", "out").stdout
    assert (none["status"], none["throughput"]) == ("invalid", None)
    assert "one user alone has a TTFT of" in said(none)


def test_no_two_prompts_start_alike_even_in_two_runs_of_one_seed():
    with Scripted() as server:
        for _ in range(2):
            measure(server, "--prompt-tokens", "21-45", "--new-tokens", "2-6", "--requests", 40, "--warmup", 3)
    starts = [tuple(one["text"].split()[:4]) for one in server.seen]
    assert len(set(starts)) == len(starts) == 2 * (FIRST + 43)
    lengths = [(len(one["text"].split()), one["max_tokens"]) for one in server.seen]
    assert lengths[:45] == lengths[45:]
    assert {new for _, new in lengths[FIRST:45]} == {2, 3, 4, 5, 6}
    assert all(8 <= words <= 20 for words, _ in lengths[FIRST:45])


def test_a_shared_prefix_is_sent_when_asked_for_and_cached_tokens_are_a_warning():
    with Scripted(lambda one: one.answer(usage={"prompt_tokens_details": {"cached_tokens": 12}})) as server:
        got = measure(server, "--shared-prefix", 12, "--requests", 5, "--api", "completions")
    words = [one["text"].split() for one in server.seen[FIRST:]]
    assert [len({tuple(one[:count]) for one in words}) for count in (6, 7)] == [1, 5]
    assert server.seen[-1]["path"] == "/v1/completions"
    assert got["generation"]["cached_tokens"] == 60
    assert any("12.0 of each prompt's 25.0 tokens in its prefix cache" in warning for warning in got["warnings"])


TEXTS = ['Say "é"\n</script> $(x)', "Why?"]
LINES = "".join(json.dumps({"prompt": text}, ensure_ascii=False) + "\r\n\r\n" for text in TEXTS)
TALKS = [{"conversations": [{"from": "gpt", "value": "Hi"}, {"from": "Human ", "value": text}]} for text in TEXTS]


@pytest.mark.parametrize(
    "saved", [LINES.encode("utf-8-sig"), LINES.encode("utf-16"), json.dumps([*TALKS, {"conversations": []}]).encode()]
)
def test_prompts_come_from_a_file(saved):
    Path("prompts").write_bytes(saved)
    with Scripted() as server:
        work = ("infer", "m", "--endpoint", server.url, "--prompts", "prompts", "--new-tokens", 2, "--warmup", 0)
        got = result(*work, "--requests", 4)
        result(*work, "--requests", 2, "--verbatim")
    marked = [one["text"].split("\n", 1) for one in server.seen[FIRST : FIRST + 4]]
    assert (len({mark for mark, _ in marked}), sorted(text for _, text in marked)) == (4, sorted(2 * TEXTS))
    assert sorted(one["text"] for one in server.seen[-2:]) == TEXTS
    assert got["case"]["prompt_tokens"] is None


def test_tokens_are_counted_from_usage_and_the_lengths_achieved_are_reported():
    def script(one):
        if "ignore_eos" in one.body:
            return one.refuse(422, "unknown field")
        return one.answer(gap=0.03, in_chunk=3, tokens=9)

    with Scripted(script) as server:
        got = measure(server, "--new-tokens", 20, "--requests", 5)
    assert got["generation"]["new_tokens"] == 45
    assert got["generation"]["tpot_mean_ms"] == pytest.approx(got["generation"]["inter_token_mean_ms"] * 2 / 8)
    for phrase in ("rejects ignore_eos", "replies had 9.00 tokens on average, where 20.0", "a chunk held 3.00 tokens"):
        assert phrase in said(got)


def cut(one):
    one.begin()
    one.text("a")
    one.close_connection = True


def error_in_stream(one):
    one.begin()
    one.text("a")
    one.event(error={"message": "CUDA out of memory"})
    one.end()


def silent(one):
    one.begin()
    time.sleep(2)


def endless(piece):
    def script(one):
        one.begin()
        for _ in range(100_000):
            piece(one)

    return script


FAULTS = {
    "429": ("rate_limited", lambda one: one.refuse(429)),
    "400": ("refused", lambda one: one.refuse(400, "too long")),
    "503": ("server_error", lambda one: one.refuse(503)),
    "huge error": ("server_error", lambda one: one.refuse(500, "a" * 5_000_000)),
    "cut": ("cut", cut),
    "error": ("stream_error", error_in_stream),
    "silent": ("timeout", silent),
    "endless text": ("too_long", endless(lambda one: one.text("a"))),
    "endless line": ("too_long", endless(lambda one: one.write("a" * 10_000))),
    "no usage": ("malformed", lambda one: one.answer(usage={"completion_tokens": None})),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_a_failure_is_counted_by_its_cause_and_not_retried(fault):
    cause, script = FAULTS[fault]
    with Scripted(lambda one: script(one) if one.number in (FIRST + 1, FIRST + 4) else one.answer(0.02)) as server:
        got = measure(server, "--requests", 6, "--request-timeout", "700ms", "--ttft-limit", "5s", "--concurrency", 1)
    generation = got["generation"]
    assert [(one["cause"], one["count"]) for one in generation["failures"]] == [(cause, 2)]
    assert len(generation["failures"][0]["example"]) < 300
    assert (generation["requests"], generation["failed"], got["samples"], len(server.seen)) == (6, 2, 16, FIRST + 6)
    assert generation["goodput"] == pytest.approx(4 / got["seconds"])
    assert f"2 of 6 requests failed, and are left out of the throughput and latency: 2 {cause}" in said(got)


def test_a_second_try_on_a_new_connection_is_told_and_a_stream_left_open_is_closed():
    def script(one):
        one.close_connection = one.number == FIRST + 1
        if one.number == FIRST + 3:
            one.answer(ends=False)
            one.write("data: [DONE]\n\n")
        elif not one.close_connection:
            one.answer()

    with Scripted(script) as server:
        got = measure(server, "--requests", 4)
    assert (got["generation"]["resent"], got["generation"]["failed"], len(server.seen)) == (1, 0, FIRST + 5)
    assert "1 request went again" in said(got)


def test_a_server_that_drops_every_kept_connection_gets_new_ones():
    def script(one):
        one.close_connection = hasattr(one, "has_answered")
        if not one.close_connection:
            one.has_answered = True
            one.answer()

    with Scripted(script) as server:
        got = measure(server, "--concurrency", 16, "--requests", 64)
    assert got["generation"]["failed"] == 0
    assert got["generation"]["resent"] <= 2


def test_a_server_that_fails_every_request_gives_no_figure():
    with Scripted(lambda one: one.answer() if one.number < FIRST else error_in_stream(one)) as server:
        got = measure(server, "--requests", 3, code=1)
    assert (got["status"], got["throughput"], got["generation"]["failed"]) == ("invalid", None, 3)
    assert "every request failed: 3 stream_error (CUDA out of memory)" in said(got)


def test_a_server_that_is_not_there_or_has_no_such_model_is_named_at_once():
    url = f"http://127.0.0.1:{free_port()}"
    assert f"{url}/v1/chat/completions failed (connection)" in said(result("infer", "m", "--endpoint", url, code=1))
    with Scripted(lambda one: one.refuse(404, "no model \x1b[2Jof that name")) as server:
        got = measure(server, code=1)
    assert "HTTP 404: no model [2Jof that name; check MODEL" in said(got)
    assert (got["status"], len(server.seen)) == ("failed", 1)


def test_the_key_goes_to_the_server_and_nowhere_else():
    def everything(server, code):
        env = {"OPENAI_API_KEY": KEY + "\n", "http_proxy": other.url, "all_proxy": other.url, "no_proxy": ""}
        work = ("--endpoint", server.url, *SHORT, "--requests", 2, "--repeat", 2, "--out", "out")
        done = gradmark("infer", "m", *work, env=env, code=code)
        return done.stdout + done.stderr + "".join(file.read_text() for file in Path("out").iterdir())

    with (
        Scripted() as other,
        Scripted() as good,
        Scripted(lambda one: one.refuse(401, f"bad key {KEY}, or {KEY[:10]}***{KEY[-4:]}")) as rejecting,
        Scripted(lambda one: one.refuse(307, Location=other.url)) as moved,
    ):
        text = everything(good, 0) + everything(rejecting, 1) + everything(moved, 1)
    assert good.seen[0]["headers"]["Authorization"] == f"Bearer {KEY}"
    assert other.seen == []
    assert KEY[:10] not in text
    assert "bad key [key] or [key]; set OPENAI_API_KEY" in text
    assert "a redirection, which is not followed" in text


def test_https_needs_a_certificate_that_is_trusted():
    name = ("-subj", "/CN=test", "-addext", "subjectAltName=IP:127.0.0.1")
    command = [
        "openssl",
        "req",
        "-x509",
        "-newkey",
        "rsa:2048",
        "-nodes",
        "-keyout",
        "key.pem",
        "-out",
        "ca.pem",
        *name,
    ]
    subprocess.run(command, check=True, capture_output=True)
    Path("both.pem").write_text(Path("key.pem").read_text() + Path("ca.pem").read_text())
    with Scripted(lambda one: one.answer(0.05), certificate="both.pem") as server:
        assert "certificate" in said(measure(server, code=1))
        assert server.seen == []
        assert measure(server, "--requests", 3, env={"SSL_CERT_FILE": "ca.pem"})["status"] == "valid"


@pytest.mark.parametrize("load", [("--rate", 30), ("--concurrency", 2)])
def test_a_client_that_was_held_up_gives_no_figure(load):
    with Scripted(lambda one: one.answer(0.02)) as server:
        process = start("infer", "m", "--endpoint", server.url, *SHORT, *load, "--duration", "1.5s", "--json")
        wait_for(lambda: len(server.seen) > FIRST + 3)
        os.kill(process.pid, signal.SIGSTOP)
        time.sleep(0.5)
        os.kill(process.pid, signal.SIGCONT)
        (got,) = json.loads(finish(process, 1).stdout)
    assert (got["status"], got["generation"]["first_token_ms"]["p50"]) == ("invalid", None)
    assert "the client could not keep up" in said(got)


def test_an_interrupt_or_a_timeout_ends_the_case():
    with Scripted(lambda one: one.answer(0.02)) as server:
        assert measure(server, "--duration", "1h", "--timeout", "300ms", code=1)["status"] == "timeout"
        before = len(server.seen)
        process = start("infer", "m", "--endpoint", server.url, *SHORT, "--duration", "1h", "--json")
        wait_for(lambda: len(server.seen) > before + FIRST + 1)
        process.send_signal(signal.SIGINT)
        assert json.loads(finish(process, 130).stdout)[0]["status"] == "interrupted"


def test_it_needs_no_worker_and_so_no_libtorch():
    Path("bin").mkdir()
    alone = shutil.copy(GRADMARK, "bin")
    assert "torch" not in subprocess.run(["ldd", alone], capture_output=True, text=True, check=True).stdout
    with Scripted() as server:
        got = measure(server, "--requests", 2, program=alone, env={"LD_LIBRARY_PATH": str(BUILD / "env" / "lib")})
    assert (got["status"], set(got["software"])) == ("valid", {"gradmark", "libcurl"})


def test_a_suite_names_an_endpoint_only_when_trusted_and_can_be_resumed():
    with Scripted() as server:
        Path("s.yaml").write_text(
            "threads: 1\nrequests: 2\ncases:\n"
            f"- {{infer: 'qwen3:8b', endpoint: '{server.url}', concurrency: [1, 2], new-tokens: 2-4, warmup: 0}}\n"
        )
        assert "send prompts and your key" in gradmark("suite", "s.yaml", code=2).stderr
        assert server.seen == []
        found = results("suite", "s.yaml", "--allow-commands", "--out", "out")
        count = len(server.seen)
        gradmark("suite", "s.yaml", "--allow-commands", "--out", "out", "--resume")
    assert [(got["case"]["model"], got["case"]["concurrency"]) for got in found] == [("qwen3:8b", 1), ("qwen3:8b", 2)]
    assert len(server.seen) == count
    assert "127.0.0.1" not in gradmark("report", "out", "--anonymize", "--format", "html").stdout


NOWHERE = "--endpoint http://127.0.0.1:9/v1"


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("infer m --endpoint 127.0.0.1:9", "write it as http://"),
        ("infer m --endpoint file:///etc/passwd", "not an HTTP or HTTPS URL"),
        ("infer m --endpoint http://me:secret@127.0.0.1:9", "put the key in OPENAI_API_KEY"),
        ("infer m --endpoint http://127.0.0.1:9/v1?key=secret", "put the key in OPENAI_API_KEY"),
        (f"train m {NOWHERE}", "it is for inference"),
        (f"infer m {NOWHERE} --precision bf16", "--precision does not apply"),
        (f"infer m {NOWHERE} --scenario offline", "--endpoint is for the server scenario"),
        (f"infer m {NOWHERE} --price 2/gpu", "give --price for the whole server"),
        (f"infer m {NOWHERE}/completions --api chat", "end the URL at /v1"),
        (f"infer m {NOWHERE} --rate 1 --concurrency 2", "give one of them"),
        (f"infer m {NOWHERE} --ttft-limit 500", "500ms or 500s"),
        (f"infer m {NOWHERE} --latency-limit 1s", "use --ttft-limit and --tpot-limit"),
        (f"infer m {NOWHERE} --new-tokens 9-3", "write 3-9"),
        (f"infer m {NOWHERE} --shared-prefix 128", "must be shorter"),
        (f"infer m {NOWHERE} --prompts bad", "bad, line 2: it has no `prompt`"),
        (f"infer m {NOWHERE} --prompts talks", "talks, entry 1: its first turns are `from` neither"),
        (f"infer m {NOWHERE} --prompts absent", "absent"),
        ("infer gpt2 --prompts bad", "it is for an --endpoint"),
        ("infer resnet50 --rate 3", "it is for language models"),
    ],
)
def test_a_mistake_is_named_before_anything_is_sent(command, message):
    Path("bad").write_text('{"prompt": "a"}\n{"text": "b"}\n')
    Path("talks").write_text('[{"conversations": [{"from": "humna", "value": "a"}]}]')
    printed = gradmark(*command.split(), code=2).stderr
    assert message in printed
    assert "secret" not in printed
