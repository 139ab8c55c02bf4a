"""Links between the docs lead somewhere."""

import re
from pathlib import Path

import pytest
from support.machine import ROOT

PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])


def prose_of(page):
    return re.sub(r"^ *```.*?^ *```", "", page.read_text(), flags=re.MULTILINE | re.DOTALL)


def anchors_of(page):
    """As GitHub makes them."""
    headings = re.findall(r"^#+ (.+)", prose_of(page), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


def broken_links(page):
    for link in re.findall(r"\]\(([^):\s]+)\)", prose_of(page)):
        name, _, anchor = link.partition("#")
        target = page.parent / name if name else page
        if not target.exists() or (anchor and anchor not in anchors_of(target)):
            yield link


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_resolve(page):
    assert list(broken_links(page)) == []


def test_a_missing_page_or_heading_is_found():
    page = Path("a.md")
    page.write_text("# The `--a`, b\n```sh\n# c\n```\n[1](a.md#the---a-b) [2](#c) [3](b.md) [4](https://example.org)\n")
    assert list(broken_links(page)) == ["#c", "b.md"]


def test_the_files_that_contributing_names_exist():
    named = re.findall(r"`((?:src|tests|docs|cmake)/[\w./-]*)`", (ROOT / "CONTRIBUTING.md").read_text())
    assert named
    assert [name for name in named if not (ROOT / name).exists()] == []
