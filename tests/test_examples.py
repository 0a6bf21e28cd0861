import gzip
import re
import runpy
import sys

import numpy as np
import pytest

import accy
from accy.runtime.devices import backend_of
from tests.support import ROOT, run_cleanly, run_python

PAGERANK = ROOT / "examples" / "pagerank.py"


read_edges = runpy.run_path(str(ROOT / "examples" / "edge_list.py"))["read_edges"]


@pytest.mark.parametrize(
    "text",
    [
        "5\t70\n900\t70\n",
        "\ufeff# A graph\r\n5 70\r\n\r\n  900 \t 70 # the last",
        "% sym unweighted\n%2 edges\n#from to\n5 70\r900 70\r",
        "# Nodes: 3 Edges: 2\n# ToNodeId\tFromNodeId\n70\t5\n70\t900\n",
        "ToNodeId\t# FromNodeId\n70\t5\n70\t900\n",
        "cited,citing\n70,5\n70, 900\n,\n",
        "cited paper citing paper\n70 5\n70 900\n",
        "paper,cited_by\n70,5\n70,900\n",
        "paper,cites\n5,70\n900,70\n",
        '"cited paper";"citing";\n"70";"5";\n"70";"900";\n',
        "A graph, with 3 papers\nNodes: 3 Edges: 2\n\nu,v\n5.0,70.0\n900.0,70.0\n",
        "Target,Source\n(id),(id)\n70,5\n70,900\n",
        "sep=;\n5,0;70,0\n900,0;70,0\n",
        "5.000000000000000000e+00 7.000000000000000000e+01\n9e+02 70\n",
        ",u,v\n8,5,70\n3,900,70\n",
        "\t0\t1\n0\t5\t70\n1\t900\t70\n",
        "u,v,weight\n5,70,2\n900,70,3\n",
        ",0,1\n0,5,70\n1,900,70\n",
        "\tdst\tsrc\n0\t70\t5\n1\t70\t900\n",
        '"V1" "V2"\n"1" 5 70\n"2" 900 70\n',
        "edge weight\ttarget\tsource\n3\t70\t5\n4\t70\t900\n",
        "5 70 0.5\n900 70 2\n",
        "5 70 {}\n900 70 {}\n",
        "5 70 {'weight': 3, 'color': 'red'}\n900 70 {}\n",
        "source,target,label\n5,70,a\n900,70,\n",
        "5,70,,\n900,70,a,b\n",
        "5\t70\t0.5\n900\t70\t\n",
        "kind,source,target,note\na,5,70,x\nb,900,70,\n",
        '5,70,"Issue #3"\n900,70,"50 % off" # A comment\n',
        "source,target\n5,70\nsource,target\n900,70\n",
    ],
)
def test_edge_lists_as_people_save_them(tmp_path, text):
    (tmp_path / "edges").write_bytes(text.encode())
    (tmp_path / "edges.gz").write_bytes(gzip.compress(text.encode()))
    for name in ("edges", "edges.gz"):
        assert read_edges(tmp_path / name)[0].tolist() == [[5, 70], [900, 70]]


@pytest.mark.parametrize(
    ("header", "row"),
    [
        ("", "{k},{source},{target}"),
        ("", "{source},{target},{k}"),
        ("0,1", "{source},{target}"),
        ("0,1,2", "{source},{target},{k}"),
        ("id,u,v", "{k},{source},{target}"),
    ],
)
def test_a_long_edge_list_needs_no_telling_names(tmp_path, header, row):
    edges = np.random.default_rng(0).integers(1000, 1100, (200, 2)).tolist()
    rows = [row.format(k=k, source=s, target=t) for k, (s, t) in enumerate(edges)]
    (tmp_path / "edges").write_text("\n".join([header, *rows]))
    assert read_edges(tmp_path / "edges")[0].tolist() == edges


@pytest.mark.parametrize(
    ("name", "header", "source_first", "edge"),
    [
        ("a.txt", "", None, [0, 1]),
        ("a.cites", "", None, [1, 0]),
        ("a.cites", "source,target", None, [0, 1]),
        ("a.cites", "", True, [0, 1]),
        ("a.txt", "", False, [1, 0]),
        ("a.txt", "target,source", True, [0, 1]),
    ],
)
def test_the_flag_decides_then_the_header_then_the_name(tmp_path, name, header, source_first, edge):
    (tmp_path / name).write_text(f"{header}\n0,1\n")
    assert read_edges(tmp_path / name, source_first)[0].tolist() == [edge]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "no line has two ids"),
        (b"1\n2\n", "no line has two ids"),
        (b"\t2\n1\t2\n", "line 1 has 1 fields where 2"),
        (b"# x\n1 2\n1 2\n1 2 3\n", "line 4 has 3 fields where 2"),
        (b"1,2\n1,,2\n1,2\n", "line 2 has 3 fields where 2"),
        (b"1 2 a\n2 3 b\n3 4\n", "line 3 has 2 fields where 3"),
        (b"1\t2\t7\t\n1\t\t5\t\n", "line 2 has 2 fields where 3"),
        (b"1,2\n3,\n", "line 2: the id ''"),
        (b"1 2\n#REF! 3\n", "line 2: the id '#REF!' is not an integer"),
        (b"a 2\n1 2\n", "line 1: the id 'a'"),
        (b"1 2\na b\n", "line 2: the id 'a'"),
        (b"1 2\n1.5 2\n", "line 2: the id '1.5'"),
        (b"1 1.15E+06\n", "line 1: .*in full"),
        (b"1 9007199254740992.0\n", "line 1: .*in full"),
        (b"1 9223372036854775808\n", "line 1: .*64 bits"),
        (b"0 5 70\n1 900 5\n", "give it a header"),
        (b"source,from,to\n1,2,3\n", "name one column source"),
        (b"%%MatrixMarket matrix\n2 2 1\n1 2 1\n", "Matrix Market"),
        (b'1,2\n"1,2\n', "line 2: a quote"),
        ("1 2\n".encode("utf-16"), "line 1 is not UTF-8"),
    ],
)
def test_a_bad_edge_list_names_the_line_and_the_cause(tmp_path, content, message):
    (tmp_path / "edges").write_bytes(content)
    with pytest.raises(ValueError, match=message):
        read_edges(tmp_path / "edges")


@pytest.mark.parametrize(
    ("text", "options", "direction"),
    [
        ("70\t5\n70\t900\n5\t70\n", ["--device=vulkan", "--target-first"], "column 2"),
        ("5\t70\n900\t70\n70\t5\n", ["--device=cpu"], "column 1"),
    ],
)
def test_pagerank_on_a_file(tmp_path, text, options, direction):
    (tmp_path / "edges").write_text(text)
    output = run_cleanly(PAGERANK, tmp_path / "edges", *options)
    assert f"{direction} is the source" in output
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


def test_pagerank_uploads_the_graph_once_and_downloads_only_the_ranks(gpu, transfers, monkeypatch):
    monkeypatch.syspath_prepend(PAGERANK.parent)
    program = runpy.run_path(str(PAGERANK))
    cited, citing = program["power_law_citations"](900, 5000).T
    graph = program["Graph"](cited, citing, 900, gpu)
    # The rest are single words: the verdicts of checks, and the number of rows.
    assert [each for each in crossings(transfers) if each != ("down", 1)] == [("up", 5000)] * 2
    transfers.clear()
    ranks = program["pagerank"](graph)
    verdicts = [("down", 1)] * program["ITERATIONS"]  # On the indices, once for each iteration.
    assert crossings(transfers) == [*verdicts, ("down", 900)]
    np.testing.assert_allclose(ranks, program["pagerank_in_numpy"](cited, citing, 900), rtol=1e-5)


def test_an_iteration_of_pagerank_stores_nothing_for_each_citation(device, monkeypatch):
    monkeypatch.syspath_prepend(PAGERANK.parent)
    program = runpy.run_path(str(PAGERANK))
    graph = program["Graph"](*program["power_law_citations"](900, 5000).T, 900, device)
    ranks = accy.full(900, 1 / 900, np.float32, device=device)
    plan = accy.explain(program["iterate"], ranks, graph.references, graph.citing, graph.by_cited)
    assert max(each.stored_bytes for each in plan.passes) == ranks.nbytes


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


def test_a_moving_average_is_one_pass_between_its_transfers(gpu, transfers, monkeypatch):
    count = run_example("moving_average", gpu, monkeypatch)["READINGS"]
    assert transfers == [("up", count)] * 2 + [("run", 0), ("down", count)]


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
        "ragged_events",
    ],
)
def test_programs_that_check_their_own_results(name, full):
    device = "vulkan" if full or name in ("summed_area_table", "top_p_sampling") else "cpu"
    assert "the results match" in run_cleanly(ROOT / "examples" / f"{name}.py", device)


def test_the_graph_attention_network(monkeypatch, capfd):
    run_example("graph_attention", "cpu", monkeypatch)
    assert capfd.readouterr().out.endswith("ms without accy.\n")
