import re
import runpy
import sys

import numpy as np
import pytest

import accy
from accy.runtime.devices import backend_of
from tests.support import ROOT, run_cleanly, run_python

PAGERANK = ROOT / "examples" / "pagerank.py"


@pytest.fixture(scope="module")
def read_citations():
    return runpy.run_path(str(PAGERANK))["read_citations"]


@pytest.mark.parametrize(
    "text",
    [
        "70\t5\n70\t900\n",
        "\ufeff# cited, citing\r\n70 5\r\n\r\n  70 \t 900 # the last",
        "% sym unweighted\n%2 edges\n#from to\n70 5\r70 900\r",
        "cited,citing\n70,5\n70, 900\n,\n",
        '"cited paper";"citing";\n"70";"5";\n"70";"900";\n',
        '"cited"\t"citing"\n"70"\t"5"\n"70"\t"900"\n',
    ],
)
def test_edge_lists_as_people_save_them(read_citations, tmp_path, text):
    (tmp_path / "edges").write_bytes(text.encode())
    assert read_citations(tmp_path / "edges").tolist() == [[70, 5], [70, 900]]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "no citations"),
        (b"1\n2\n", "line 1: two ids are needed, and it has 1"),
        (b"# x\n1 2\n1 2 3\n", "line 3: two ids are needed, and it has 3"),
        (b"1,2\n1,,2\n", "line 2: two ids are needed, and it has 3"),
        (b"1 2\n#REF! 3\n", "line 2: the id '#REF!' is not an integer"),
        (b"a 2\n1 2\n", "line 1: the id 'a'"),
        (b"1 2\na b\n", "line 2: the id 'a'"),
        (b"1 2\n1.5 2\n", "line 2: the id '1.5'"),
        (b"1 9223372036854775808\n", "line 1: .*64 bits"),
        (b'1,2\n"1,2\n', "line [23]: a quote"),
        ("1 2\n".encode("utf-16"), "line 1: it is not UTF-8"),
    ],
)
def test_a_bad_edge_list_names_the_line_and_the_cause(read_citations, tmp_path, content, message):
    (tmp_path / "edges").write_bytes(content)
    with pytest.raises(ValueError, match=message):
        read_citations(tmp_path / "edges")


@pytest.mark.parametrize(
    ("text", "options", "direction"),
    [
        ("70\t5\n70\t900\n5\t70\n", ["--device=vulkan"], "target, then source"),
        ("5\t70\n900\t70\n70\t5\n", ["--device=cpu", "--source-first"], "source, then target"),
    ],
)
def test_pagerank_on_a_file(tmp_path, text, options, direction):
    (tmp_path / "edges").write_text(text)
    output = run_cleanly(PAGERANK, tmp_path / "edges", *options)
    assert f"read as {direction}" in output
    assert "3 papers, 3 citations" in output
    papers, ranks = np.array(re.findall(r"^ +(\d+)  (0\.\d+)", output, re.MULTILINE), float).T
    assert papers.tolist() == [70, 5, 900]
    # The fixed point of r70 = 0.05 + 0.85 (r5 + r900), r5 = 0.05 + 0.85 r70, r900 = 0.05,
    # which thirty iterations approach to within 0.85^30.
    np.testing.assert_allclose(ranks, [18 / 37, 343 / 740, 0.05], rtol=0.85**30)


def test_pagerank_on_its_own_graph(full):
    output = run_cleanly(PAGERANK, *["--device=cpu"] * (not full))
    assert "3,000,000 citations" in output
    assert "the ranks match" in output


@pytest.mark.parametrize("text", ["1 2\n3\n", None])
def test_pagerank_refuses_a_bad_file_in_one_line(tmp_path, text):
    if text is not None:
        (tmp_path / "edges").write_text(text)
    done = run_python(PAGERANK, tmp_path / "edges")
    assert done.returncode == 1
    (line,) = done.stderr.splitlines()
    assert str(tmp_path / "edges") in line


@pytest.fixture
def transfers(gpu, monkeypatch):
    """Lists what crosses the bus, as ("up" or "down", elements), and each plan that runs."""
    backend, seen = backend_of(gpu), []
    upload, download, run = backend.upload, backend.download, backend.run

    def noted_run(plan, operands, *, download=False, out=None):
        seen.append(("run", 0))
        results = run(plan, operands, out=out)
        return [backend.download(result) for result in results] if download else results

    monkeypatch.setattr(
        backend, "upload", lambda x, **how: seen.append(("up", x.size)) or upload(x, **how)
    )
    monkeypatch.setattr(backend, "download", lambda x: seen.append(("down", x.size)) or download(x))
    monkeypatch.setattr(backend, "run", noted_run)
    return seen


def crossings(transfers):
    return [each for each in transfers if each[0] != "run"]


def run_example(name, device, monkeypatch):
    monkeypatch.setattr(sys, "argv", [name, str(device)])
    return runpy.run_path(str(ROOT / "examples" / f"{name}.py"))


def test_pagerank_uploads_the_graph_once_and_downloads_only_the_ranks(gpu, transfers):
    program = runpy.run_path(str(PAGERANK))
    cited, citing = program["power_law_citations"](900, 5000).T
    graph = program["Graph"](cited, citing, 900, gpu)
    # The rest are single words: the verdicts of checks, and the number of rows.
    assert [each for each in crossings(transfers) if each != ("down", 1)] == [("up", 5000)] * 2
    transfers.clear()
    ranks = program["pagerank"](graph)
    assert crossings(transfers) == transfers[-1:] == [("down", 900)]
    np.testing.assert_allclose(ranks, program["pagerank_in_numpy"](cited, citing, 900), rtol=1e-5)


@pytest.mark.full("emulator")
def test_conjugate_gradients_read_one_number_at_each_check(gpu, transfers, monkeypatch):
    program = run_example("conjugate_gradients", gpu, monkeypatch)
    entries, unknowns = program["data"].size, program["b"].size
    checks = program["iterations"] // program["CHECK_EVERY"]
    assert program["solution"].dtype == np.float64
    assert crossings(transfers) == [
        *[("up", entries), ("up", entries), ("up", unknowns), ("down", 1), ("up", unknowns + 1)],
        *[("down", 1)] * checks,
        ("down", unknowns),
    ]


def test_a_moving_average_is_two_calls_between_its_transfers(gpu, transfers, monkeypatch):
    count = run_example("moving_average", gpu, monkeypatch)["READINGS"]
    assert transfers == [("up", count)] * 2 + [("run", 0)] * 2 + [("down", count)]


@pytest.mark.parametrize("name", ["conjugate_gradients", "moving_average"])
def test_the_same_programs_on_the_cpu(cpu, name, monkeypatch, capfd):
    run_example(name, cpu, monkeypatch)
    assert "the results match" in capfd.readouterr().out


def test_a_custom_kernel_chained_with_ours(gpu, monkeypatch, registry_restored):
    names = run_example("custom_kernel", gpu, monkeypatch)
    assert accy.to_numpy(names["result"])[-1] == pytest.approx(100_000 / 4, rel=1e-4)


@pytest.mark.parametrize(
    "name",
    [
        "neighbour_aggregation",
        "summed_area_table",
        "particles_in_cells",
        "top_p_sampling",
        "group_by",
    ],
)
def test_programs_that_check_their_own_results(name, full):
    device = "vulkan" if full or name in ("summed_area_table", "top_p_sampling") else "cpu"
    assert "the results match" in run_cleanly(ROOT / "examples" / f"{name}.py", device)


def test_the_graph_attention_network(monkeypatch, capfd):
    run_example("graph_attention", "cpu", monkeypatch)
    assert capfd.readouterr().out.endswith("gives the same bits.\n")
