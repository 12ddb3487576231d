import itertools
import re
import runpy
import shutil
import tomllib

import pytest
from conftest import ROOT

from policylang.check import check_text
from policyrun.offline.signals.settings import Settings

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(encoding="utf-8"), re.M | re.S)


def test_the_operator_page_is_what_its_examples_give():
    written = runpy.run_path(str(ROOT / "docs/make_operators.py"))["page"]()
    assert (ROOT / "docs/operators.md").read_text(encoding="utf-8") == written


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page, "policy")], ids=lambda page: page.name)
def test_policies_in_the_docs_check(page):
    for text in blocks(page, "policy"):
        assert not check_text(text, str(ROOT / "policies/examples/doc.policy")).errors, text


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page, "python")], ids=lambda page: page.name)
def test_python_in_the_docs_runs(page, tmp_path, monkeypatch):
    shutil.copytree(ROOT / "policies", tmp_path / "policies")
    monkeypatch.chdir(tmp_path)
    scope = {}
    for code in blocks(page, "python"):
        exec(code, scope)
    for name, value in scope.items():
        if name.startswith("test_"):
            value()


def test_links_lead_somewhere():
    for page in PAGES:
        for target in re.findall(r"\]\((?!http)([^)#]+)", page.read_text(encoding="utf-8")):
            assert (page.parent / target).exists(), f"{page.name} links to {target}"


def test_the_documented_constants_are_the_defaults():
    (text,) = blocks(ROOT / "docs/signals.md", "toml")
    documented, defaults = Settings.model_validate(tomllib.loads(text)), Settings()
    assert documented.model_copy(update={"context_weights": {}, "reason_weights": {}}) == defaults
    for play in itertools.product(documented.context_weights, documented.reason_weights, [False]):
        assert documented.play_weight(*play) == defaults.play_weight(*play)
