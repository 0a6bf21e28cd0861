"""The manual's examples run, its signatures are true, and its links lead somewhere."""

import inspect
import re
import shlex

import pytest

import accy
from accy.cli import main
from tests.support import NO_GPU, ROOT, run_cleanly

PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/*.md"))]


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


def functions(module):
    return {n: f for n in dir(module) if inspect.isfunction(f := getattr(module, n))}


def parameters(function, without=()):
    """As the manual prints them."""
    own = inspect.signature(function).parameters.values()
    kept = [each.replace(annotation=each.empty) for each in own if each.name not in without]
    text = str(inspect.Signature(kept))[1:-1].replace("<class 'float'>", "float")
    return text.replace("'", '"').removesuffix(", *")


@pytest.mark.parametrize("name", functions(accy))
def test_a_function_has_its_signature_and_an_example(name):
    shared = () if name == "asarray" else ("device", "schedule")
    manual = " ".join(word for page in PAGES for word in page.read_text().split())
    assert f" {name}({parameters(getattr(accy, name), shared)}) " in manual
    assert any(f"accy.{name}(" in code for page in PAGES for code in blocks(page, "python"))


@pytest.mark.parametrize(
    ("module", "page", "lacks"),
    [("torch", "torch.md", {"device", "schedule"}), ("dask", "large-data.md", {"out", "schedule"})],
)
def test_a_front_end_lists_its_functions_with_the_plain_parameters(module, page, lacks):
    listed = re.findall(r"`(\w+)`", (ROOT / "docs" / page).read_text())
    for name, function in functions(getattr(accy, module)).items():
        assert name in listed
        own = parameters(function, {"dim", "sparse_grad"})
        assert own == parameters(getattr(accy, name), lacks)


def test_the_stand_ins_for_torch_scatter_have_their_parameters():
    rows = re.findall(r"^\| (`.*`) \| `(src, .*)` \|$", (ROOT / "docs/torch.md").read_text(), re.M)
    listed = {name: own for names, own in rows for name in re.findall(r"\w+", names)}
    assert listed == {name: parameters(f) for name, f in functions(accy.torch.scatter).items()}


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
