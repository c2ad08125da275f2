"""Runs the examples of the README and of each page of the docs, in order."""

import os
import re
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest
from conftest import database
from harness import task

import crossmine

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
BLOCK = re.compile(r"^```(sh|sql|toml|python)\n(.*?)^```", re.MULTILINE | re.DOTALL)


@pytest.fixture(scope="module")
def demonstrated(server):
    with database(server) as db:
        crossmine.demo(db.url)
        yield db.name


@pytest.mark.parametrize(
    "page", [p for p in PAGES if BLOCK.search(p.read_text())], ids=lambda p: p.name
)
def test_the_examples_run(server, demonstrated, page, tmp_path, request):
    if page.name == "studies.md":
        for name in ("pkdd99", "mutagenesis"):
            (tmp_path / name).symlink_to(request.getfixturevalue("data") / name)
    with database(server, demonstrated) as db:
        path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
        for language, code in BLOCK.findall(page.read_text()):
            if language == "sql":
                db.run(code)
            elif language != "toml":
                program = ["sh", "-e"] if language == "sh" else [sys.executable]
                environment = os.environ | {"PATH": path, "CROSSMINE_DB": db.url}
                done = subprocess.run(
                    [*program, "-c", code],
                    cwd=tmp_path,
                    env=environment,
                    capture_output=True,
                    text=True,
                )
                assert done.returncode == 0, code + done.stderr
            elif named := re.match(r"# (\S+\.toml)\n", code):
                (tmp_path / named[1]).write_text(code)
            else:
                task(**tomllib.loads(code))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\(([^):#]*)#?([^):]*)\)", page.read_text()):
        target = page.parent / file if file else page
        assert target.is_file()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h.lower()).replace(" ", "-") for h in headings]
