import re
import runpy
import sys

import numpy as np
import pytest

import accy
from tests.support import ROOT, run_cleanly, run_python

PAGERANK = ROOT / "examples" / "pagerank.py"


@pytest.mark.parametrize(
    "text",
    [
        "70\t5\n70\t900\n5\t70\n",
        "\ufeff# cited citing\r\n70 5\r\n\r\n  70   900\r\n5 70",
    ],
    ids=["tabs", "as Windows saves it"],
)
def test_pagerank_on_a_file(tmp_path, text):
    (tmp_path / "edges").write_bytes(text.encode())
    output = run_cleanly(PAGERANK, tmp_path / "edges")
    assert "3 papers, 3 citations" in output
    papers, ranks = np.array(re.findall(r"^ +(\d+)  (0\.\d+)", output, re.MULTILINE), float).T
    assert papers.tolist() == [70, 5, 900]
    # The fixed point of r70 = 0.05 + 0.85 (r5 + r900), r5 = 0.05 + 0.85 r70, r900 = 0.05,
    # which thirty iterations approach to within 0.85^30.
    np.testing.assert_allclose(ranks, [18 / 37, 343 / 740, 0.05], rtol=0.85**30)


def test_pagerank_on_its_own_graph():
    output = run_cleanly(PAGERANK)
    assert "3,000,000 citations" in output
    assert "the ranks match" in output


@pytest.mark.parametrize(
    "text", ["", "1\n2\n", "1 2 3\n", "1 2\n3\n", "1,2\n", "1 2\n#REF! 3\n", None]
)
def test_pagerank_refuses_a_bad_file_in_one_line(tmp_path, text):
    if text is not None:
        (tmp_path / "edges").write_text(text)
    done = run_python(PAGERANK, tmp_path / "edges")
    assert done.returncode == 1
    (line,) = done.stderr.splitlines()
    assert str(tmp_path / "edges") in line


def test_a_custom_kernel_chained_with_ours(gpu, monkeypatch, registry_restored):
    monkeypatch.setattr(sys, "argv", ["custom_kernel.py", str(gpu)])
    names = runpy.run_path(str(ROOT / "examples" / "custom_kernel.py"))
    assert accy.to_numpy(names["result"])[-1] == pytest.approx(100_000 / 4, rel=1e-4)


@pytest.mark.parametrize(
    "name", ["neighbour_aggregation", "summed_area_table", "particles_in_cells"]
)
def test_programs_that_check_their_own_results(name):
    assert "the results match" in run_cleanly(ROOT / "examples" / f"{name}.py", "vulkan")
