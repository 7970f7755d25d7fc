"""Every ```python and ```sh block of the docs runs: a page's blocks in order, in one empty folder."""

import re

import pytest

from tests.support.docs import ROOT, blocks, run_examples
from tests.support.stores import using_store

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
SELF_CONTAINED = [page for page in PAGES if page.parent.name != "howto"]  # test_howto.py gives those their data


def text(page):
    return page.read_text(encoding="utf-8")


@pytest.mark.parametrize("page", [p for p in SELF_CONTAINED if blocks(p, "python", "sh")], ids=lambda page: page.stem)
def test_examples_run(page, tmp_path):
    with using_store(tmp_path):
        run_examples(page)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#\s]*)(?:#([^)]+))?\)", text(page)):
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.+)$", text(path), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]
