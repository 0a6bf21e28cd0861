"""glslang, inside the binding. test_shaders.py shows that accy's own shaders come out valid."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from accy.vulkan.extension import binding
from tests.support import run_cleanly


@pytest.mark.parametrize(
    ("body", "said"),
    [
        ("#error on purpose", "on purpose"),
        ("void main() { undeclared; }", "'undeclared' : undeclared identifier"),
        ("void other() {}", "Missing entry point"),
    ],
    ids=["preprocessing", "parsing", "linking"],
)
def test_a_fault_at_any_step_has_glslangs_words(body, said):
    with pytest.raises(ValueError, match=said):
        binding().compile(f"#version 450\n{body}\n")


def test_threads_get_the_same_bytes():
    texts = [f"#version 450\nshared int x;\nvoid main() {{ x = {k}; }}" for k in range(64)]
    with ThreadPoolExecutor(8) as threads:
        together = [*threads.map(binding().compile, texts)]
    assert together == [*map(binding().compile, texts)]
    assert len({*together}) == len(texts)


def test_a_process_forks_and_ends_while_a_thread_compiles():
    program = """
import os, signal, threading, time
from accy.vulkan.extension import binding
compile, text = binding().compile, "#version 450\\nvoid main() {}"
def forever():
    while True:
        compile(text)
threading.Thread(target=forever, daemon=True).start()
for _ in range(10):
    time.sleep(0.01)
    if not os.fork():
        signal.alarm(20)
        os._exit(not compile(text))
    assert os.wait()[1] == 0
"""
    run_cleanly("-c", program)
