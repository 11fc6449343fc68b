"""Short Lasso paths on many halves of one table, which is prepared only once for them all."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from featsift.models.linear.design import Design
from featsift.models.linear.grid import Grid, with_warm_starts
from featsift.models.linear.loaded_design import LoadedDesign
from featsift.models.linear.path import NO_EFFECT, LassoSettings, top_alpha
from featsift.models.linear.response import Response
from featsift.models.linear.solvers.choice import FEW_TERMS
from featsift.models.linear.solvers.gram import GramPath
from featsift.models.linear.solvers.moments import FoldMoments, Moments
from featsift.models.linear.solvers.working_set import FoldRows, WorkingSetPath
from featsift.runtime.parallel import Runner

# Penalties solved at a time. The lowest cost the most, and the caller may not need them.
STRIDE = 3


@dataclass(frozen=True, eq=False)
class Halves:
    design: Design
    response: Response
    settings: LassoSettings
    loaded: LoadedDesign | None  # None where a half's Gram matrix serves

    @classmethod
    def create(cls, design: Design, response: Response, settings: LassoSettings, runner: Runner) -> "Halves":
        if response.loss.has_constant_hessian and len(design.terms) <= FEW_TERMS:
            return cls(design, response, settings, None)
        return cls(design, response, settings, LoadedDesign.create(design, settings.precision, runner))

    def solvers(self, halves: list[np.ndarray]) -> Iterator[GramPath | WorkingSetPath]:
        """One for each set of rows, standardised on those rows."""
        if self.loaded is None:
            for rows in halves:
                moments = Moments.of_rows(rows, self.design, self.response)
                yield GramPath(FoldMoments([moments], []), None, self.settings.precision)
            return
        weights = np.array([self.response.weight_shares(rows) for rows in halves])
        for shares, scaling in zip(weights, self.loaded.scalings(weights), strict=True):
            yield WorkingSetPath(FoldRows(shares, np.arange(0), scaling), self.loaded, self.response, None)

    def term_sizes(self, solver: GramPath | WorkingSetPath, grid: Grid) -> Iterator[np.ndarray]:
        """At each penalty, each term's summed absolute coefficients. It solves only as far as it is read."""
        top = top_alpha(solver, self.response.unit, self.settings.l1_ratio)
        wanted = grid.alphas(top)
        falling = with_warm_starts(wanted, top)
        penalties = self.settings.penalties(falling, self.response.unit)
        width = 1 + len(self.design.terms)
        for step in np.searchsorted(-falling, -wanted).tolist():
            if step >= len(solver.solutions):
                solver.advance(penalties, min(step + STRIDE, len(falling)), self.settings.tolerance)
            solution = solver.solutions[step]
            sizes = np.abs(solution.coefs)
            sizes[sizes < NO_EFFECT] = 0
            # Each output's first variable is its intercept.
            yield np.bincount(solution.variables % width, sizes, width)[1:]
