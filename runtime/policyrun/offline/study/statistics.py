"""Intervals and tests for means whose terms come in clusters, such as the lists of one user.

They are jackknifed: each cluster is left out in turn. That resamples like a bootstrap, with no seed and in one pass.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import special

from policylang.kernels.jit import Floats, Ints

LEVEL = 0.05


@dataclass(frozen=True)
class Estimate:
    """NaN stands for what the data cannot give."""

    value: float
    error: float
    freedom: float

    @property
    def interval(self) -> tuple[float, float]:
        reach = self.error * float(special.stdtrit(self.freedom, 1 - LEVEL / 2))
        return self.value - reach, self.value + reach

    @property
    def p(self) -> float:
        """Two-sided, against a true value of 0."""
        if self.error == 0:
            return float(self.value == 0)
        return 2 * float(special.stdtr(self.freedom, -abs(self.value) / self.error))


def estimate_mean(values: Floats, clusters: Ints | None = None) -> Estimate:
    """NaNs are left out. With no clusters, each value is one."""
    known = ~np.isnan(values)
    if not known.all():
        values, clusters = values[known], None if clusters is None else clusters[known]
    mean = float(values.mean()) if len(values) else math.nan
    if clusters is None:
        sums, counts = values, np.ones(1)
    else:
        sums, counts = np.bincount(clusters, values).astype(np.float64), np.bincount(clusters).astype(np.float64)
        sums, counts = sums[counts > 0], counts[counts > 0]
    if len(sums) < 2:
        return Estimate(mean, math.nan, math.nan)
    without_each = (sums.sum() - sums) / (len(values) - counts)
    return Estimate(mean, math.sqrt((len(sums) - 1) * without_each.var()), len(sums) - 1)


def difference(a: Estimate, b: Estimate) -> Estimate:
    """Of two independent estimates, with Welch's degrees of freedom."""
    variance = a.error**2 + b.error**2
    shared = a.error**4 / a.freedom + b.error**4 / b.freedom
    return Estimate(a.value - b.value, math.sqrt(variance), variance**2 / shared if shared else a.freedom)


def holm(ps: Sequence[float]) -> list[float]:
    """Corrects p-values for their number, so that the chance of any false finding stays at the level."""
    order = sorted((position for position, p in enumerate(ps) if not math.isnan(p)), key=ps.__getitem__)
    corrected, highest = list(ps), 0.0
    for step, position in enumerate(order):
        corrected[position] = highest = min(max(highest, (len(order) - step) * ps[position]), 1.0)
    return corrected
