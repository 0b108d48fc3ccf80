"""The density of empirical loss under the prior, and McAllester's Theorems 3 and 4."""

import math
import textwrap
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from riskcert import bounds
from riskcert.checks import Floats
from riskcert.posteriors import FiniteClass, Slabs, minimise, objective

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_DENSITY, _SLAB, _GIBBS, _LIMIT = "#44505c", "#d55e00", "#0072b2", "#6b6b6b"


@dataclass(frozen=True, eq=False)
class LossDensity:
    """The density p of empirical loss under the prior, estimated from the particles, and what follows from it.

    [0, 1] is cut into n bins, and p is n times a bin's prior mass. The four bounds are all Theorem 1's B, and
    ``floor <= gibbs_bound <= slab_bound <= ceiling``. Bins that no particle reached count as empty.

    Attributes
    ----------
    n : the number of examples, and of bins.
    losses, log_density, slab_bounds : the left edge of every bin that was reached, ln p there, and its slab's B.
    l_star : the edge l that minimises l + sqrt((ln(1/p(l)) + ln(1/delta) + ln n + 2) / (2n - 1)).
    floor : that minimum, Theorem 4: an estimate of the B below which no posterior goes. It is not about true risk.
    gibbs_loss, gibbs_bound : the empirical loss and B of the optimal Gibbs posterior.
    slab_loss, slab_bound : the left edge and B of the best slab.
    ceiling : Theorem 3, an upper limit on `slab_bound`.
    approximation : the least l + sqrt(ln(1/p(l)) / 2n), which is `floor` without its confidence terms: a heuristic
        in the manner of equation 3, and no bound. The root is undefined where p exceeds 1. If that is so at a loss
        that could hold the minimum, this is None.
    """

    n: int
    losses: Floats
    log_density: Floats
    slab_bounds: Floats
    l_star: float
    floor: float
    gibbs_loss: float
    gibbs_bound: float
    slab_loss: float
    slab_bound: float
    ceiling: float
    approximation: float | None

    def __str__(self) -> str:
        dense = self.losses[self.log_density > 0]
        where = f"the density exceeds 1 in {len(dense)} bins, from a loss of {dense[0]:.4f}" if len(dense) else ""
        if self.approximation is None:
            approximation = f"Equation 3 is undefined: {where}."
        else:
            approximation = f"The heuristic after equation 3 gives {self.approximation:.4f}, which is not a bound."
            approximation += f" Its root is undefined only at larger losses: {where}." if where else ""
        return textwrap.fill(
            f"Under Theorem 1, l* is {self.l_star:.4f}. Estimated floor (Theorem 4) {self.floor:.4f} <= Gibbs optimum "
            f"{self.gibbs_bound:.4f} <= best slab {self.slab_bound:.4f} <= ceiling (Theorem 3) {self.ceiling:.4f}. "
            f"None of these is a certificate. {approximation}",
            100,
        )

    def plot(self) -> "Figure":
        """The density, the slab, the Gibbs optimum and the floor, as a matplotlib figure."""
        from matplotlib.figure import Figure

        figure = Figure(figsize=(10, 4.2), layout="constrained")
        whole, near = figure.subplots(1, 2)
        width = 1 / self.n
        centres, log10_density = self.losses + width / 2, self.log_density / math.log(10)
        whole.plot(centres, log10_density, ".", color=_DENSITY, markersize=3, label="density (estimate)")
        whole.axhline(0, color=_LIMIT, linewidth=0.6)
        whole.axvline(self.gibbs_loss, color=_GIBBS, linewidth=1, linestyle="--")
        whole.set(title="Empirical loss under the prior", xlabel="empirical loss", ylabel="log10 of the density")

        shown = self.slab_bounds <= self.ceiling + 2 * max(self.ceiling - self.floor, width)
        near.plot(centres[shown], self.slab_bounds[shown], ".", color=_DENSITY, markersize=4)
        near.axhline(self.ceiling, color=_LIMIT, linestyle=":", label=f"Theorem 3 ceiling {self.ceiling:.4f}")
        slab, gibbs = (self.slab_loss + width / 2, self.slab_bound), (self.gibbs_loss, self.gibbs_bound)
        near.plot(*slab, "s", color=_SLAB, label=f"best slab {self.slab_bound:.4f}")
        near.plot(*gibbs, "o", color=_GIBBS, label=f"Gibbs optimum {self.gibbs_bound:.4f}")
        near.axhline(self.floor, color=_LIMIT, label=f"Theorem 4 floor (estimate) {self.floor:.4f}")
        near.set(title="The bound of each slab", xlabel="empirical loss", ylabel="Theorem 1 bound")
        marked = np.append(self.losses[shown], self.gibbs_loss)
        near.set_xlim(marked.min() - width, marked.max() + 2 * width)
        for axes in (whole, near):
            axes.axvspan(self.slab_loss, self.slab_loss + width, color=_SLAB, alpha=0.25)
            axes.spines[["top", "right"]].set_visible(False)
        figure.legend(loc="outside lower center", ncols=3, frameon=False)
        return figure


def density_of(hypotheses: FiniteClass, n: int, delta: float) -> LossDensity:
    slabs = Slabs.of(hypotheses, n)
    edges, log_density = slabs.bins / n, slabs.log_mass + math.log(n)
    floors = edges + np.sqrt(np.maximum(math.log(n / delta) + 2 - log_density, 0) / (2 * n - 1))
    slab_bounds = bounds.mcallester(
        empirical_loss=slabs.empirical_loss, kl=np.maximum(-slabs.log_mass, 0), n=n, delta=delta
    )
    gibbs = minimise(hypotheses, objective("mcallester", n, delta))
    # A bin where the root is undefined may not be skipped: its term could be as low as its loss.
    terms = edges + np.sqrt(np.maximum(-log_density, 0) / (2 * n))
    least = int(np.argmin(terms))
    return LossDensity(
        n=n,
        losses=edges,
        log_density=log_density,
        slab_bounds=slab_bounds,
        l_star=float(edges[np.argmin(floors)]),
        floor=slabs.floor(delta),
        gibbs_loss=gibbs.point.empirical_loss,
        gibbs_bound=min(gibbs.bound, float(slab_bounds.min())),  # where they tie, rounding must not order them
        slab_loss=float(edges[np.argmin(slab_bounds)]),
        slab_bound=float(slab_bounds.min()),
        ceiling=slabs.ceiling(delta),
        approximation=None if log_density[least] > 0 else float(terms[least]),
    )
