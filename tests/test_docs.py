"""The manual's examples run, and its links lead somewhere."""

import re
import shlex

import pytest

from accy.cli import main
from tests.support import NO_GPU, ROOT, run_cleanly

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text(), re.DOTALL)


EXAMPLES = [
    pytest.param(page, code, device, id=f"{page.name} {number} {device}")
    for page in PAGES
    for number, code in enumerate(blocks(page, "python"))
    for device in (["emulator", "cuda"] if "import cupy" in code else ["vulkan"])
]


@pytest.mark.parametrize(("page", "code", "name"), EXAMPLES)
def test_a_python_example(page, code, name, request, records, monkeypatch, tmp_path):
    request.getfixturevalue(name)
    monkeypatch.chdir(tmp_path)
    for command in re.findall(r"^accy (export .*)", "".join(blocks(page, "sh")), re.MULTILINE):
        assert main(shlex.split(command)) == 0
    assert "assert " in code
    exec(code, {})


def test_the_examples_are_found():
    assert len(EXAMPLES) >= 7


def test_a_console_example_prints_what_it_shows():
    (transcript,) = [block for page in PAGES for block in blocks(page, "console")]
    command, shown = transcript.removeprefix("$ ").split("\n", 1)
    assert run_cleanly("-m", *shlex.split(command), **NO_GPU) == shown


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links(page):
    for path, anchor in re.findall(r"\]\(([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h).replace(" ", "-").lower() for h in headings]
