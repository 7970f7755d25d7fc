"""Every ```python and ```sh block of the docs runs: a page's blocks in order, in one empty folder."""

import re

import pytest

from tests.support.docs import ROOT, assert_shown, blocks, run_examples
from tests.support.stores import using_store

PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").rglob("*.md"))]
SELF_CONTAINED = [page for page in PAGES if page.parent.name != "howto"]  # test_howto.py gives those their data
WITH_OUTPUT = {"README", "tutorial"}  # On other pages, a text block may also be a command or a sketch.
SLOW = {"tutorial", "mlflow"}
EXAMPLES = [
    pytest.param(page, id=page.stem, marks=[pytest.mark.slow] if page.stem in SLOW else [])
    for page in SELF_CONTAINED
    if blocks(page, "python", "sh")
]


def text(page):
    return page.read_text(encoding="utf-8")


@pytest.mark.parametrize("page", EXAMPLES)
def test_examples_run(page, tmp_path, capsys):
    with using_store(tmp_path):
        printed = run_examples(page)
    if page.stem in WITH_OUTPUT:
        assert_shown(page, capsys.readouterr().out + printed)


def test_the_readme_leads_to_every_page():
    linked = {ROOT / target for target in re.findall(r"\]\(([^)#]+\.md)\)", text(ROOT / "README.md"))}
    assert set(PAGES) - linked == {ROOT / "README.md"}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#\s]*)(?:#([^)]+))?\)", text(page)):
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.+)$", text(path), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]
