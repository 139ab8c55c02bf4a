"""--endpoint against llama.cpp's real server, whose own counters must agree with ours."""

import re
import urllib.request

import pytest
from support.llama_server import llama_server
from support.machine import result


@pytest.fixture(scope="module")
def url(tmp_path_factory):
    with llama_server(tmp_path_factory.mktemp("llama"), "--api-key", "dummy", "--metrics") as address:
        yield address


@pytest.fixture(autouse=True)
def _key(monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "dummy")


def tokens_made(url):
    request = urllib.request.Request(url.replace("/v1", "/metrics"), headers={"Authorization": "Bearer dummy"})
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request) as reply:
        return int(re.search(rb"^llamacpp:tokens_predicted_total (\d+)", reply.read(), re.M)[1])


@pytest.mark.parametrize("api", ["chat", "completions"])
def test_lengths_are_as_asked_and_as_the_server_counts_them(url, api):
    before = tokens_made(url)
    work = ("--prompt-tokens", 200, "--new-tokens", "8-24", "--concurrency", 6, "--requests", 18, "--warmup", 0)
    got = result("infer", "tiny", "--endpoint", url, "--api", api, *work)["generation"]
    assert (got["requests"], got["failed"]) == (18, 0)
    # The first two requests ask for 8 each.
    assert got["new_tokens"] == tokens_made(url) - before - 16
    assert got["prompt_tokens"] / 18 == pytest.approx(200, rel=0.15)
    assert 0 < got["first_token_ms"]["p50"] < got["request_ms"]["p50"]


def test_its_prefix_cache_is_hit_only_when_that_is_asked_for(url):
    work = ("infer", "tiny", "--endpoint", url, "--api", "completions", "--prompt-tokens", 200, "--new-tokens", 2)
    for _ in range(2):
        assert result(*work, "--requests", 4)["generation"]["cached_tokens"] < 4 * 8
    shared = result(*work, "--requests", 4, "--shared-prefix", 150)
    assert shared["generation"]["cached_tokens"] > 4 * 120
    assert any("prefix cache" in warning for warning in shared["warnings"])


def test_its_refusals_are_passed_on(url):
    work = ("infer", "tiny", "--endpoint", url, "--requests", 2)
    assert "HTTP 401" in result(*work, env={"OPENAI_API_KEY": "wrong"}, code=1)["reasons"][0]
    assert "context size" in result(*work, "--prompt-tokens", 3000, code=1)["reasons"][0]
