"""The manual's examples run, in order, on the files that its tutorial makes."""

import gc
import glob
import os
import re
import runpy
import shlex
import signal
import sys
from pathlib import Path

import pytest
from veritrait.cli import main
from veritrait.runtime.log import logger

ROOT = Path(__file__).parents[1]
TUTORIAL = ROOT / "docs/tutorial.md"
PAGES = [*sorted(ROOT.glob("*.md")), *sorted((ROOT / "docs").glob("*.md"))]


def run_examples(page, monkeypatch):
    """A TOML block that names a file in its first line is saved. Only `veritrait` lines are run."""
    names = {}
    for language, code in re.findall(r"(?ms)^```(sh|python|toml)\n(.*?)^```", page.read_text()):
        if language == "python":
            exec(code, names)
        elif named := re.match(r"# (\w+\.toml)", code):
            Path(named[1]).write_text(code)
        for line in re.findall(r"(?m)^veritrait .*", code.replace("\\\n", "")):
            words = shlex.split(line, comments=True)
            expanded = [x for word in words for x in sorted(glob.glob(word)) or [word]]  # noqa: PTH207
            monkeypatch.setattr(sys, "argv", expanded)
            main()


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder := tmp_path_factory.mktemp("manual"))
        isolate(patch)
        run_examples(TUTORIAL, patch)
    return folder


def isolate(patch):
    """The command sets up its process, which here is the test's."""
    patch.setattr(os, "environ", dict(os.environ))
    patch.setattr(gc, "freeze", lambda: None)
    patch.setattr(signal, "signal", lambda *_: None)
    for name in ("handlers", "propagate", "level"):
        patch.setattr(logger, name, getattr(logger, name))


@pytest.mark.parametrize("page", [x for x in PAGES if x != TUTORIAL], ids=lambda page: page.name)
def test_the_examples_run(page, folder, monkeypatch):
    monkeypatch.chdir(folder)
    isolate(monkeypatch)
    run_examples(page, monkeypatch)


def test_the_reference_is_current():
    written = runpy.run_path(str(ROOT / "docs/reference.py"))["page"]()
    assert (ROOT / "docs/reference.md").read_text() == written, "run python docs/reference.py"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_leads_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"(?m)^#+ (.*)", target.read_text())
            assert anchor in [re.sub(r"[^\w -]", "", x.lower()).replace(" ", "-") for x in headings]
