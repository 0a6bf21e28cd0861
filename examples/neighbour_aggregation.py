"""One layer of a graph network: each node gathers the mean and the maximum of its edges' messages.

Usage: python examples/neighbour_aggregation.py [device]
"""

import sys

import numpy as np

import accy

NODES, FEATURES = 20_000, 16


@accy.fuse
def aggregate(messages, sources, offsets):
    """Both statistics come from one pass, and the [edges, features] array is never stored."""
    inbox = messages[sources]
    return accy.segment_mean(inbox, offsets, fill=0), accy.segment_max(inbox, offsets, fill=0)


device = sys.argv[1] if len(sys.argv) > 1 else "vulkan"
random = np.random.default_rng(0)

# Most nodes have an edge or none, and a few have thousands. Edges are listed by their target.
degrees = random.zipf(1.8, NODES).clip(max=NODES) - 1
sources = random.integers(NODES, size=degrees.sum())
states = random.standard_normal((NODES, FEATURES), np.float32)
weights = random.standard_normal((FEATURES, FEATURES), np.float32) / FEATURES**0.5
messages = np.tanh(states @ weights)

on_device, edges = accy.asarray(messages, device), accy.asarray(sources, device)
offsets = accy.cumulative_sum(accy.asarray(degrees, device), include_initial=True)
means, maxima = map(accy.to_numpy, aggregate(on_device, edges, offsets))

for node, inbox in enumerate(np.split(messages[sources], np.cumsum(degrees)[:-1])):
    mean, maximum = (inbox.mean(0, np.float64), inbox.max(0)) if len(inbox) else (0, 0)
    assert np.allclose(means[node], mean, rtol=0, atol=1e-5), f"node {node} has a wrong mean"
    assert (maxima[node] == maximum).all(), f"node {node} has a wrong maximum"
print(
    f"{len(sources):,} messages reached {NODES:,} nodes, the busiest of which got "
    f"{degrees.max():,}; the results match NumPy's."
)
