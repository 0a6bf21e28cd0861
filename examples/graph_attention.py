"""Trains an ordinary PyTorch Geometric model, first as it is and then with one line of accy.

Usage: python examples/graph_attention.py [cpu or cuda]
"""

import sys
import time

import torch
from torch.nn import functional
from torch_geometric.nn import GATConv

import accy.torch

NODES, EDGES, FEATURES, CLASSES, HEADS, STEPS = 4000, 60_000, 16, 4, 8, 20

device = sys.argv[1] if len(sys.argv) > 1 else "cpu"

# Most edges join nodes of one class, and a node's own features say only a little about its class.
torch.manual_seed(0)
labels, sources = torch.arange(NODES) % CLASSES, torch.randint(NODES, (EDGES,))
alike = torch.randint(NODES // CLASSES, (EDGES,)) * CLASSES + labels[sources]
targets = torch.where(torch.rand(EDGES) < 0.8, alike, torch.randint(NODES, (EDGES,)))
features = (torch.randn(NODES, FEATURES) + 0.3 * torch.randn(CLASSES, FEATURES)[labels]).to(device)
labels, edge_index = labels.to(device), torch.stack([sources, targets]).to(device)


class Network(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.first = GATConv(FEATURES, 8, heads=HEADS)
        self.second = GATConv(HEADS * 8, CLASSES, heads=HEADS, concat=False)

    def forward(self, x, edge_index):
        return self.second(functional.elu(self.first(x, edge_index)), edge_index)


def train(is_accelerated):
    """The losses, and the median time of a step."""
    torch.manual_seed(1)
    model = Network().to(device)
    if is_accelerated:
        model = accy.torch.geometric.accelerate(model)  # The one line.
    optimiser, losses, seconds = torch.optim.Adam(model.parameters(), 0.02), [], []
    for _ in range(STEPS):
        start = time.perf_counter()
        optimiser.zero_grad()
        loss = functional.cross_entropy(model(features, edge_index), labels)
        loss.backward()
        optimiser.step()
        losses.append(loss.item())
        seconds.append(time.perf_counter() - start)
    return losses, sorted(seconds)[STEPS // 2]


(plain_losses, plain_seconds), (losses, seconds) = train(False), train(True)
print("step    accy   plain")
for step in range(0, STEPS, 5):
    print(f"{step:4}  {losses[step]:.4f}  {plain_losses[step]:.4f}")
assert losses[-1] < losses[0] / 4
torch.testing.assert_close(losses, plain_losses, rtol=1e-3, atol=0)
print(f"A step takes {seconds * 1e3:.0f} ms, and {plain_seconds * 1e3:.0f} ms without accy.")
