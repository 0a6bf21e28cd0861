"""Top-p sampling: a token for each row of logits, from the likeliest that together reach p.

Usage: python examples/top_p_sampling.py [device]
"""

import sys

import numpy as np

import accy

device = sys.argv[1] if len(sys.argv) > 1 else "vulkan"
BATCH, VOCABULARY, CANDIDATES, P = 16, 32_000, 100, 0.9


@accy.fuse
def sample(logits, draws):
    best, tokens = accy.top_k(logits, CANDIDATES)
    chances = accy.segment_softmax(best, [0, CANDIDATES], axis=1)
    nucleus = np.where(accy.cumsum(chances, 1, exclusive=True) < P, chances, 0)
    # A sum of weights does not rise at a zero, so no draw lands on a token outside the nucleus.
    reached = accy.cumsum(nucleus, 1)
    places = (reached < draws * reached[:, -1:]).sum(1)
    return tokens[accy.arange(len(tokens)), places]


random = np.random.default_rng(0)
host_logits = 5 * random.standard_normal((BATCH, VOCABULARY), np.float32)
host_draws = random.random((BATCH, 1), np.float32)
sampled = accy.to_numpy(sample(accy.asarray(host_logits, device), accy.asarray(host_draws, device)))

for row, draw, token in zip(host_logits, host_draws[:, 0], sampled, strict=True):
    order = np.argsort(-row, kind="stable")[:CANDIDATES]
    sums = np.exp(row[order], dtype=float).cumsum()
    last = sums.searchsorted(P * sums[-1])
    assert token == order[sums.searchsorted(draw * sums[last])]
print(f"Sampled {sampled.tolist()}; the results match NumPy's.")
