"""Trains a two-layer graph attention network, beside the same model in plain PyTorch.

Usage: python examples/graph_attention.py [cpu or cuda]
"""

import sys

import torch
from torch.nn import functional

import accy.torch

NODES, EDGES, FEATURES, CLASSES, HEADS, STEPS = 1000, 12_000, 16, 4, 4, 30

device = sys.argv[1] if len(sys.argv) > 1 else "cpu"

# Most edges join nodes of one class, and a node's own features say only a little about its class.
torch.manual_seed(0)
labels, sources = torch.arange(NODES) % CLASSES, torch.randint(NODES, (EDGES,))
alike = torch.randint(NODES // CLASSES, (EDGES,)) * CLASSES + labels[sources]
targets = torch.where(torch.rand(EDGES) < 0.8, alike, torch.randint(NODES, (EDGES,)))
features = torch.randn(NODES, FEATURES) + 0.3 * torch.randn(CLASSES, FEATURES)[labels]
labels, sources, targets, features = (t.to(device) for t in (labels, sources, targets, features))

by_target = accy.torch.segments(segment_ids=targets, num_segments=NODES)  # Sorted only once.


def attend(x, sent, received):
    """Neither this nor its gradient stores an [edges, heads, features] tensor."""
    scores = accy.torch.take(sent, sources, dim=0) + accy.torch.take(received, targets, dim=0)
    weights = accy.torch.segment_softmax(functional.leaky_relu(scores, 0.2), by_target)
    return accy.torch.segment_sum(x, by_target, indices=sources, weights=weights)


def attend_in_plain_pytorch(x, sent, received):
    powers = functional.leaky_relu(sent[sources] + received[targets], 0.2).exp()
    weights = powers / torch.zeros_like(sent).index_add(0, targets, powers)[targets]
    return torch.zeros_like(x).index_add(0, targets, x[sources] * weights[..., None])


class Layer(torch.nn.Module):
    def __init__(self, inputs, outputs, attention):
        super().__init__()
        self.linear, self.attention = torch.nn.Linear(inputs, HEADS * outputs), attention
        self.scoring = torch.nn.Parameter(0.1 * torch.randn(2, 1, HEADS, outputs))

    def forward(self, x):
        x = self.linear(x).unflatten(1, (HEADS, -1))
        return self.attention(x, *(x * self.scoring).sum(-1))


def train(attention):
    torch.manual_seed(1)
    first, second = Layer(FEATURES, 8, attention), Layer(HEADS * 8, CLASSES, attention)
    model = torch.nn.Sequential(first, torch.nn.Flatten(), torch.nn.ELU(), second).to(device)
    optimiser, losses = torch.optim.Adam(model.parameters(), 0.02), []
    for _ in range(STEPS):
        optimiser.zero_grad()
        loss = functional.cross_entropy(model(features).mean(1), labels)
        loss.backward()
        optimiser.step()
        losses.append(loss.detach())
    return torch.stack(losses), torch.nn.utils.parameters_to_vector(model.parameters())


(losses, parameters), (plain_losses, _) = train(attend), train(attend_in_plain_pytorch)
print("step    accy   plain")
for step in range(0, STEPS, 5):
    print(f"{step:4}  {losses[step]:.4f}  {plain_losses[step]:.4f}")
assert losses[-1] < losses[0] / 4
torch.testing.assert_close(losses, plain_losses, rtol=1e-3, atol=0)
assert torch.equal(train(attend)[1], parameters)
print("The losses match plain PyTorch's, and a second run gives the same bits.")
