"""The manual's examples run, it names every function, and its links lead somewhere."""

import inspect
import re
import shlex

import pytest

import accy
from accy.cli import main
from tests.support import NO_GPU, ROOT, run_cleanly

PAGES = [
    *ROOT.glob("*.md"),
    *ROOT.glob("docs/**/*.md"),
    *ROOT.glob("accy/**/*.md"),
    ROOT / "tests/README.md",
]
PAGES.sort()


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text(), re.DOTALL)


def programs(page):
    """A guide is one job, and any other example stands by itself."""
    own = blocks(page, "python")
    return ["".join(own)] if page.parent.name == "guides" else own


EXAMPLES = [
    pytest.param(page, code, device, id=f"{page.relative_to(ROOT)} {number} {device}")
    for page in PAGES
    for number, code in enumerate(programs(page))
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


def functions(module):
    return {n: f for n in dir(module) if inspect.isfunction(f := getattr(module, n))}


def parameters(function, without=()):
    own = inspect.signature(function).parameters.values()
    return [(each.name, each.kind, each.default) for each in own if each.name not in without]


@pytest.mark.parametrize("name", functions(accy))
def test_the_manual_leads_to_a_function(name):
    manual = "".join(page.read_text() for page in ROOT.glob("docs/*.md"))
    assert re.search(rf"[`.]{name}[`(]", manual)


@pytest.mark.parametrize(
    ("module", "lacks"),
    [
        ("torch", {"device", "schedule"}),
        ("jax", {"device", "schedule", "out"}),
        ("dask", {"out", "schedule"}),
    ],
)
def test_a_front_end_has_the_plain_parameters(module, lacks):
    for name, function in functions(getattr(accy, module)).items():
        own, plain = (
            parameters(function, {"dim", "sparse_grad"}),
            parameters(getattr(accy, name), lacks),
        )
        if module == "jax":  # Its ids are dropped by default.
            own, plain = ([each for each in both if each[0] != "mode"] for both in (own, plain))
        assert own == plain


def test_a_console_example_prints_what_it_shows():
    (transcript,) = [block for page in PAGES for block in blocks(page, "console")]
    command, shown = transcript.removeprefix("$ ").split("\n", 1)
    assert run_cleanly("-m", *shlex.split(command), **NO_GPU) == shown


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links(page):
    for path, anchor in re.findall(r"\]\(([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h).replace(" ", "-").lower() for h in headings]
