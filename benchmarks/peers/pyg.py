"""PyTorch Geometric, without its compiled extensions, as `pip install` gives it."""

import torch
import torch_geometric
from torch_geometric.utils import scatter, softmax
from torch_geometric.utils._scatter import scatter_argmax

from benchmarks.peers.torch import download, upload

__all__ = ["download", "upload"]

VERSION = torch_geometric.__version__


def segment_softmax(x, offsets):
    ids, count = _ids_of(offsets)
    return {
        "PyG softmax by ptr": lambda: softmax(x, ptr=offsets),
        "PyG softmax given ids": lambda: softmax(x, ids, num_nodes=count),
    }


def segment_var(x, offsets):
    """As its VarAggregation does it."""
    ids, count = _ids_of(offsets)

    def mean(values):
        return scatter(values, ids, dim_size=count, reduce="mean")

    return {"PyG variance given ids": lambda: mean(x * x) - mean(x) ** 2}


def segment_argmax(x, offsets):
    ids, count = _ids_of(offsets)
    return {"PyG scatter_argmax given ids": lambda: scatter_argmax(x, ids, dim_size=count)}


def _ids_of(offsets):
    return torch.repeat_interleave(offsets.diff().long()), offsets.numel() - 1
