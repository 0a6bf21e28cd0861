"""Ragged events: the mass of the two leading muons in each collision, from an Awkward array.

Usage: python examples/ragged_events.py [device]

It needs Awkward, which also checks the results.
"""

import sys

import awkward as ak
import numpy as np

import accy

EVENTS = 20_000


@accy.fuse
def analyse(pt, eta, phi, by_event):
    """An event with fewer than two good muons has the row -1, and so the mass NaN."""
    is_good = (pt > 10) & (abs(eta) < 2.4)
    leading, rows = accy.segment_top_k(pt, by_event, 2, where=is_good)
    etas, phis = (accy.take(each, rows, mode="fill") for each in (eta, phi))
    opening = np.cosh(etas[:, 0] - etas[:, 1]) - np.cos(phis[:, 0] - phis[:, 1])
    mass = np.sqrt(2 * leading[:, 0] * leading[:, 1] * opening)
    return mass, accy.segment_sum(pt, by_event, where=is_good)


device = sys.argv[1] if len(sys.argv) > 1 else "cpu"
random = np.random.default_rng(0)
counts = random.poisson(2.5, EVENTS)
fields = {
    "pt": random.exponential(25, counts.sum()),
    "eta": random.normal(0, 1.5, counts.sum()),
    "phi": random.uniform(-np.pi, np.pi, counts.sum()),
}
muons = ak.unflatten(ak.zip(fields), counts)

pt, by_event = accy.from_lists(muons["pt"])  # The values are not copied.
(eta, _), (phi, _) = accy.from_lists(muons["eta"]), accy.from_lists(muons["phi"])
mass, total = analyse(pt, eta, phi, by_event, device=device)

good = muons[(muons.pt > 10) & (abs(muons.eta) < 2.4)]
pairs = ak.pad_none(good[ak.argsort(good.pt, ascending=False)], 2)
a, b = pairs[:, 0], pairs[:, 1]
expected = np.sqrt(2 * a.pt * b.pt * (np.cosh(a.eta - b.eta) - np.cos(a.phi - b.phi)))
np.testing.assert_allclose(mass, ak.fill_none(expected, np.nan), rtol=1e-9)
np.testing.assert_allclose(total, ak.sum(good.pt, axis=1))
print(f"{np.isfinite(mass).sum():,} of {EVENTS:,} events have a pair: the results match Awkward's.")
