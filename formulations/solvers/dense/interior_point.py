"""Mehrotra's predictor-corrector method on a BoxProgram.

With the distances to the bounds, p = x - lower and s = upper - x, and their multipliers z and w, the
central path is

    A'x = rhs,    w - z = cost - A dual,    p z = s w = mu.

Eliminating all else from a Newton step leaves the k x k normal equations

    A'DA Δdual = A'D q - (rhs - A'x),    Δx = D (q - A Δdual),    D = 1 / (z/p + w/s),

so an iteration costs one syrk and one Cholesky factorisation.

S. Mehrotra, "On the implementation of a primal-dual interior point method", SIAM J. Optimization 2 (1992).
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from formulations.core.program import Vector
from formulations.solvers.dense.box_program import BoxProgram, InfeasibleBoxError, Iterate, NumericalError
from formulations.solvers.dense.normal_equations import NormalEquations

BoundArray = NDArray[np.float64]  # 2 x N: one row for the lower bounds, one for the upper.

# Sufficient to identify the basic variables. The crossover supplies the remaining digits.
REDUCTION = 1e-7
MAX_ITERATIONS = 100  # Usual counts are 6 to 25. Past this, the crossover does better with what there is.
FRACTION_TO_BOUNDARY = 0.9995  # The fraction of the longest feasible step that is taken.
# A shorter predictor's second-order term overshoots, and is damped: heavy tails cause stalling otherwise.
MIN_UNDAMPED_STEP = 1 / 3
FARKAS_TEST_STEP = 0.5  # Only a primal step shorter than this is tested for a certificate of infeasibility.
FARKAS_MARGIN = 1e-9  # That certificate must hold by this fraction of its terms, far above their rounding.
BOUND_SIGNS = np.array([[1.0], [-1.0]])


class _NewtonStep(NamedTuple):
    """A Newton direction, and how far along it the primal and the dual may go."""

    dual: Vector
    slacks: BoundArray
    multipliers: BoundArray
    primal_length: float
    dual_length: float


def run_interior_point(program: BoxProgram, dual: Vector, mu: float, reduction: float = REDUCTION) -> Iterate:
    """Follow the central path until the gap and the infeasibility have both shrunk by `reduction`.

    The start is `dual`, with the x that is perfectly centred for it at `mu`. A good `mu` is a typical
    |reduced cost| times the distance that its variable may have to move.
    """
    slacks, multipliers = _compute_central_point(program, dual, mu)
    x = np.where(slacks[0] < slacks[1], program.lower + slacks[0], program.upper - slacks[1])
    target_mu, infeasibility, iterations = reduction * mu, 1.0, 0
    equations = NormalEquations(program.columns)
    while (mu > target_mu or infeasibility > max(reduction, REDUCTION)) and iterations < MAX_ITERATIONS:
        program.check_deadline()
        step = _NewtonSystem(program, equations, x, slacks, multipliers).predict_and_correct(mu)
        if step.primal_length < FARKAS_TEST_STEP and _is_farkas_ray(program, step.dual):
            raise InfeasibleBoxError("no point within the bounds satisfies the rows")
        move = step.primal_length * step.slacks
        x += move[0]
        slacks += move
        multipliers += step.dual_length * step.multipliers
        dual = dual + step.dual_length * step.dual
        mu = float(np.vdot(slacks, multipliers)) / slacks.size
        infeasibility *= 1 - step.primal_length
        iterations += 1
        if not math.isfinite(mu):
            raise NumericalError("the interior-point method overflowed")
    return Iterate(x, dual, 1 / np.add(*multipliers / slacks), iterations)


def _compute_central_point(program: BoxProgram, dual: Vector, mu: float) -> tuple[BoundArray, BoundArray]:
    """Solve w - z = r and mu/z + mu/w = upper - lower. A huge r then adds no more to the gap than others."""
    reduced = program.price_columns(dual)
    least = mu / (program.upper - program.lower)
    ratio = np.abs(reduced) / (2 * least)
    smaller = least + least / (np.sqrt(ratio * ratio + 1) + ratio)
    multipliers = smaller + np.maximum(-BOUND_SIGNS * reduced, 0)
    return mu / multipliers, multipliers


class _NewtonSystem:
    """The Newton system at one iterate, factorised once for the predictor and the corrector.

    On a small program the time goes into calling NumPy, so this is written to make few calls.
    """

    def __init__(
        self,
        program: BoxProgram,
        equations: NormalEquations,
        x: Vector,
        slacks: BoundArray,
        multipliers: BoundArray,
    ) -> None:
        self.columns, self.rows = program.columns, program.columns.T
        self.slacks, self.multipliers = slacks, multipliers
        self.ratios = multipliers / slacks
        self.scaling = np.reciprocal(self.ratios[0] + self.ratios[1])
        self.normal = equations.factorise(self.scaling)
        self.x, self.rhs = x, program.rhs

    def predict_and_correct(self, mu: float) -> _NewtonStep:
        # The predictor changes each slack by the fraction `growth`, and so its multiplier by -1 - growth.
        slacks = self._solve_direction(self.multipliers[1] - self.multipliers[0])[1]
        growth = slacks / self.slacks
        primal, dual = (_limit_step(_find_minimum(growth)), _limit_step(-1 - growth.item(growth.argmax())))
        first = self.multipliers * slacks
        second = first * growth
        second += first  # Minus the product of the two changes.
        linear, square = float(np.vdot(self.multipliers, slacks)), float(np.vdot(first, growth))
        decrease = (primal - dual) * linear - primal * dual * (linear + square)
        reached = 1 - dual + decrease / (mu * slacks.size)
        # The corrector aims for a smaller mu, and allows for the predictor's second-order term.
        change = second
        change *= min(min(primal, dual) / MIN_UNDAMPED_STEP, 1.0)
        change += mu * min(max(reached, 0.0), 1.0) ** 3
        change /= self.slacks
        change -= self.multipliers
        step, slacks = self._solve_direction(change[0] - change[1])
        change -= self.ratios * slacks
        primal = _limit_step(_find_minimum(slacks / self.slacks))
        dual = _limit_step(_find_minimum(change / self.multipliers))
        return _NewtonStep(step, slacks, change, primal, dual)

    def _solve_direction(self, rhs_term: Vector) -> tuple[Vector, BoundArray]:
        """The changes of the dual and of the slacks, for the q of the normal equations."""
        dual = self.normal.solve(self.rows.dot(self.scaling * rhs_term + self.x) - self.rhs)
        rhs_term -= self.columns.dot(dual)
        slacks = np.empty(self.slacks.shape)
        np.negative(np.multiply(rhs_term, self.scaling, slacks[0]), slacks[1])
        return dual, slacks


def _find_minimum(values: BoundArray) -> float:
    return values.item(values.argmin())  # Several times faster than min() on a short array.


def _limit_step(growth: float) -> float:
    """The longest step, up to 1, that keeps positive a value whose relative change is `growth`."""
    return FRACTION_TO_BOUNDARY / max(-growth, FRACTION_TO_BOUNDARY)


def _is_farkas_ray(program: BoxProgram, ray: Vector) -> bool:
    """Farkas's lemma: ray·A'x exceeds ray·rhs everywhere in the box."""
    slopes = program.columns @ ray
    least = np.minimum(slopes * program.lower, slopes * program.upper)
    return bool(least.sum() - program.rhs @ ray > FARKAS_MARGIN * np.abs(least).sum())
