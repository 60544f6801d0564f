"""Errors to plant in feasible models, and an hourly model of any length, for bench/diagnosis.py."""

from dataclasses import replace

import numpy as np
import pyomo.environ as pyo
from scipy import sparse

from formulations.analysis.reference_solver import TimeBudget
from formulations.core.solution import Status
from formulations.results.metadata import RunConfig

LOCAL_KINDS = ("demand", "bound", "sign")
KINDS = (*LOCAL_KINDS, "cap", "two", "fraction")
# The error of a wrong unit, such as kW for MW.
UNIT_FACTOR = 1000.0
# This many errors are planted at once, and bisected to one that suffices. Most are absorbed by the model.
CANDIDATE_COUNT = 32
CAP_NAME = "planted_cap"


def solve_program(program, time_limit, recipe="highs"):
    return TimeBudget(RunConfig(), time_limit).solve_program(program, recipe)


def propose_sides(kind, program, x):
    """The field prefix, "row" or "col", and the wrong lower and upper sides for each of its indices."""
    if kind == "bound":
        lower, upper = program.col_lower, program.col_upper
        is_raised = np.isinf(upper)
        is_cut = ~is_raised & np.isfinite(lower) & (x > lower) & ~program.integer
        raised = np.where(is_raised, UNIT_FACTOR * np.maximum(np.abs(x), 1), lower)
        base = np.where(is_cut, lower, 0.0)
        return "col", raised, np.where(is_cut, base + (x - base) / UNIT_FACTOR, upper)
    lower, upper = program.row_lower, program.row_upper
    side = np.where(np.isfinite(lower), lower, upper)
    side = np.where(np.isfinite(side), side, 0.0)
    if kind == "demand":  # a requirement grows, or a capacity shrinks
        is_requirement = np.where(side > 0, np.isfinite(lower), np.isfinite(upper))
        shift = np.where(is_requirement, side * UNIT_FACTOR, side / UNIT_FACTOR) - side
    elif kind == "sign":
        shift = -2 * side
    else:  # an equation of integers gets a fractional right-hand side
        shift = 0.5 * ((lower == upper) & (abs(program.matrix) @ ~program.integer == 0))
    return "row", lower + shift, upper + shift


def plant_local_error(kind, program, x, rng, time_limit):
    """The changed fields and the index of one error that HiGHS calls infeasible, or None."""
    prefix, *proposed = propose_sides(kind, program, x)
    current = {field: getattr(program, field) for field in (f"{prefix}_lower", f"{prefix}_upper")}
    is_changed = np.any(np.array(proposed) != np.array(list(current.values())), axis=0)

    def change_fields(indices):
        is_selected = np.isin(np.arange(len(is_changed)), indices)
        return {f: np.where(is_selected, new, current[f]) for f, new in zip(current, proposed, strict=True)}

    def is_infeasible(indices):
        changed = replace(program, cost=0 * program.cost, **change_fields(indices))
        return solve_program(changed, time_limit).status == Status.INFEASIBLE

    indices = rng.permutation(np.flatnonzero(is_changed))[:CANDIDATE_COUNT]
    if not len(indices) or not is_infeasible(indices):
        return None
    while len(indices) > 1:
        first, second = np.array_split(indices, 2)
        indices = first if is_infeasible(first) else second
    return (change_fields(indices), int(indices[0])) if is_infeasible(indices) else None


def plant_errors(kind, program, names, x, rng, time_limit):
    """The infeasible program, its names, and how the name of each planted member starts. None if it fails."""
    if kind == "cap":
        relaxed = solve_program(program.relax_integrality(), time_limit).x if program.is_mip else x
        if relaxed is None:
            return None
        loss = -program.cost if program.maximize else program.cost
        capped = replace(
            program,
            matrix=sparse.vstack([program.matrix, sparse.csc_array(loss[None])], format="csc"),
            row_lower=np.append(program.row_lower, -np.inf),
            row_upper=np.append(program.row_upper, loss @ relaxed - 0.1 * max(abs(loss @ relaxed), 1)),
        )
        return capped, names._replace(rows=[*names.rows, CAP_NAME]), [CAP_NAME]
    changes, planted = {}, []
    for each in ("demand", "bound") if kind == "two" else [kind]:
        if (error := plant_local_error(each, program, x, rng, time_limit)) is None:
            return None
        fields, index = error
        changes |= fields
        if each == "bound":
            relation = ">=" if np.isinf(program.col_upper[index]) else "<="
            planted.append(f"{names.columns[index]} {relation}")
        else:
            planted.append(names.rows[index])
    return replace(program, **changes), names, planted


def build_hourly_model(hour_count, fuel_per_hour):
    """A town with a diesel generator, a wind farm to size, a reservoir, and a limit on its total fuel."""
    rng, hours = np.random.default_rng(0), range(hour_count)
    load = (50 + 15 * np.sin(np.arange(hour_count) * np.pi / 12) + rng.uniform(0, 10, hour_count)).tolist()
    wind_factor = rng.beta(1, 2, hour_count).clip(min=0.01).tolist()
    model = pyo.ConcreteModel()
    model.wind_size = pyo.Var(bounds=(0, 100))
    model.diesel, model.wind, model.volume = (pyo.Var(hours, bounds=(0, top)) for top in (80, None, 200))
    model.pump, model.turbine = (pyo.Var(hours, bounds=(0, 25)) for _ in range(2))

    @model.Constraint(hours)
    def balance(m, t):
        return m.diesel[t] + m.wind[t] + m.turbine[t] - m.pump[t] == load[t]

    @model.Constraint(hours)
    def weather(m, t):
        return m.wind[t] <= wind_factor[t] * m.wind_size

    @model.Constraint(hours)
    def reservoir(m, t):
        return m.volume[t] == (m.volume[t - 1] if t else 0) + 0.8 * m.pump[t] - m.turbine[t]

    if fuel_per_hour is not None:
        model.fuel = pyo.Constraint(
            expr=0.25 * pyo.quicksum(model.diesel.values()) <= fuel_per_hour * hour_count
        )
    model.cost = pyo.Objective(
        expr=15 * hour_count * model.wind_size + 90 * pyo.quicksum(model.diesel.values())
    )
    return model
