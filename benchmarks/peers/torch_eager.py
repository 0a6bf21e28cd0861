"""The programs in PyTorch with no compiler: a kernel for each gather, scatter and operator."""

from benchmarks.peers.torch import VERSION, download, eager, upload

__all__ = ["VERSION", "download", "upload"]


def program(lines):
    return "torch gather and scatter", eager(lines)
