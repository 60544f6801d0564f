"""`tighten`, `disaggregate`, `subtour` and `multicommodity` keep the optimum, and find any spelling."""

from dataclasses import replace
from itertools import pairwise, permutations

import numpy as np
import pytest

from formulations.core.solution import Status
from formulations.errors import UnsupportedError
from formulations.rewrites.registry import REWRITES
from formulations.rewrites.structures import commodities
from formulations.solvers.highs import Highs
from formulations.solvers.protocol import Settings
from tests.rewrites.weak_programs import (
    VARIATIONS,
    ProgramBuilder,
    generate_big_m,
    generate_facility,
    generate_lot_sizing,
    generate_network,
    generate_routing,
    respell_program,
)

TARGETS = [
    ("tighten", generate_big_m),
    ("tighten", generate_lot_sizing),
    ("disaggregate", generate_facility),
    ("subtour", generate_routing),
    ("multicommodity", generate_network),
    ("multicommodity", generate_lot_sizing),
]


def solve_program(program):
    solver = Highs(options={"mip_heuristic_run_feasibility_jump": False})
    return solver.load(program, Settings(mip_gap=0))()


def compute_optimum(program):
    return program.evaluate_objective(solve_program(program).x)


def compute_root_bound(program):
    return compute_optimum(program.relax_integrality())


def apply_rewrite(name, program):
    return REWRITES[name].apply(program, Settings())


def assert_equivalent(program, rewritten):
    expected, actual = solve_program(program), solve_program(rewritten.program)
    assert actual.status == expected.status
    if expected.status == Status.OPTIMAL:
        x, _ = rewritten.restore_solution(actual.x, None)
        assert program.evaluate_objective(x) == pytest.approx(
            program.evaluate_objective(expected.x), abs=1e-3
        )
        values = np.append(program.matrix @ x, x)
        assert (values >= np.append(program.row_lower, program.col_lower) - 1e-4).all()
        assert (values <= np.append(program.row_upper, program.col_upper) + 1e-4).all()


@pytest.mark.parametrize(("name", "generate"), TARGETS)
def test_variations_and_near_misses_keep_the_status_and_the_optimum(name, generate):
    variations, applied_count = VARIATIONS[generate].split(), 0
    for seed, variation in enumerate(variations * max(1, 16 // len(variations))):
        rng = np.random.default_rng(seed)
        program = generate(
            rng, [variation, rng.choice([*variations, *[""] * len(variations)])]
        ).build_program()
        if seed % 3 == 2:
            program = replace(program, cost=program.cost * rng.choice([1, 1, 1, 0, -1], len(program.cost)))
        program = respell_program(rng, program) if seed % 2 else program
        try:
            rewritten = apply_rewrite(name, program)
        except UnsupportedError:
            continue
        assert_equivalent(program, rewritten)
        applied_count += 1
    assert applied_count >= 3


@pytest.mark.parametrize(
    ("name", "generate", "variations"),
    [
        *(
            ("disaggregate", generate_facility, [each])
            for each in ("", "total", "two_sizes", "single_source")
        ),
        *(("subtour", generate_routing, [each]) for each in ("", "loads", "time_windows", "optional")),
        *(("multicommodity", generate_network, [each]) for each in ("", "one_sink", "source_row", "surplus")),
        ("multicommodity", generate_network, ["undirected", "steiner"]),
        *(("multicommodity", generate_lot_sizing, [each]) for each in ("setup_times", "backlog", "decay")),
        ("tighten", generate_lot_sizing, ["setup_times"]),
    ],
)
def test_every_spelling_gets_the_same_stronger_root_bound(name, generate, variations):
    rng = np.random.default_rng(1)
    model = generate(rng, variations)
    program = model.build_program()
    rewritten = apply_rewrite(name, program)
    expected = compute_root_bound(rewritten.program)
    assert expected > compute_root_bound(program) + 1
    respelled = respell_program(rng, program)
    actual = compute_root_bound(apply_rewrite(name, respelled).program)
    assert (-actual if respelled.maximize else actual) == pytest.approx(expected, rel=1e-3)
    names = rewritten.derive_names(model.names)
    assert (len(set(names.rows)), len(set(names.columns))) == rewritten.program.size[:2]


@pytest.mark.parametrize(
    ("name", "generate", "variation"),
    [
        ("disaggregate", generate_facility, "free_capacity"),
        ("subtour", generate_routing, "gains"),
        ("multicommodity", generate_network, "gains"),
        ("subtour", generate_network, ""),
    ],
)
def test_an_unproved_precondition_is_unsupported(name, generate, variation):
    with pytest.raises(UnsupportedError, match=r"^No "):
        apply_rewrite(name, generate(np.random.default_rng(0), [variation]).build_program())


def test_tighten_propagates_with_the_binary_fixed_each_way():
    model = ProgramBuilder()
    buy, sell, is_buying = model.add_column("buy"), model.add_column("sell"), model.add_binary("is_buying")
    model.add_equation(
        "balance", [(1, buy), (-1, sell), (-1, model.add_column("charge", 0, -900, 1200))], 300.1
    )
    model.add_row("buying", [(1, buy), (-1e9, is_buying)], upper=0)
    model.add_row("selling", [(-1, sell), (-1e9, is_buying)], lower=-1e9)
    rewritten = apply_rewrite("tighten", model.build_program())
    assert rewritten.program.matrix.toarray()[1:, is_buying] == pytest.approx([-1500.1, -599.9], rel=1e-8)
    assert rewritten.program.row_lower[2] == pytest.approx(-599.9, rel=1e-8)
    assert rewritten.describe(model.names).endswith("In buying, is_buying needs 1,500.1, not 1e+09.")


def test_a_small_right_hand_side_beside_a_large_m_is_no_link():
    model = ProgramBuilder()
    terms = [(1, model.add_column(f"x[{j}]", upper=1)) for j in range(3)]
    model.add_row("link", [*terms, (-1e14, model.add_binary("y"))], upper=1e-3)
    with pytest.raises(UnsupportedError):
        apply_rewrite("disaggregate", model.build_program())


@pytest.mark.parametrize(("variation", "is_kept"), [("", False), ("capacity", True)])
def test_the_aggregated_row_stays_only_as_a_capacity(variation, is_kept):
    model = generate_facility(np.random.default_rng(0), [variation])
    rewritten = apply_rewrite("disaggregate", model.build_program())
    rows = rewritten.derive_names(model.names).rows
    assert "link[2].share[2,4]" in rows
    assert ("link[2]" in rows) == is_kept
    assert rewritten.describe(model.names).startswith("link: in 3 rows, open bounds a sum of share")


@pytest.mark.parametrize("variation", ["", "loads", "time_windows", "optional", "several_tours"])
def test_no_subtour_cut_excludes_a_solution(variation):
    rng = np.random.default_rng(2)
    program = generate_routing(rng, [variation]).build_program()
    strengthened = apply_rewrite("subtour", program).program
    for row in range(program.size.rows, strengthened.size.rows)[:2]:
        activity = replace(program, cost=strengthened.matrix[[row]].toarray()[0], maximize=True)
        assert compute_optimum(activity) <= strengthened.row_upper[row] + 1e-6


def test_a_cycle_of_zero_length_stays_feasible():
    model, nodes = ProgramBuilder(), range(1, 7)
    cycles = {*pairwise([1, 2, 1]), *pairwise([3, 4, 3]), *pairwise([0, 5, 6, 0])}
    travel = {arc: model.add_binary("travel", 1 if arc in cycles else 9) for arc in permutations(range(7), 2)}
    position = {i: model.add_column("position", upper=6) for i in nodes}
    for node in range(7):
        for end in (0, 1):
            model.add_equation("degree", [(1, travel[arc]) for arc in travel if arc[end] == node], 1)
    for i, j in permutations(nodes, 2):
        length = {i, j} != {1, 2}
        model.add_row("order", [(1, position[i]), (-1, position[j]), (50, travel[i, j])], upper=50 - length)
    rewritten = apply_rewrite("subtour", model.build_program())
    assert compute_optimum(rewritten.program) == pytest.approx(5 * 1 + 2 * 9)  # the cycle 1, 2 and one tour


def test_a_steiner_tree_gets_the_directed_bound():
    # A triangle of terminals: half of each edge carries every commodity, unless all share its direction.
    model, balance = ProgramBuilder(), [[], [], []]
    for edge in ((0, 1), (0, 2), (1, 2)):
        flows = [(1, model.add_column("flow")), (1, model.add_column("flow"))]
        model.add_row("link", [*flows, (-2, model.add_binary("build", 1))], upper=0)
        for sign, node in zip((-1, 1), edge, strict=True):
            balance[node] += [(sign, flows[0][1]), (-sign, flows[1][1])]
    for terms, demand in zip(balance, (-2, 1, 1), strict=True):
        model.add_equation("balance", terms, demand)
    assert compute_root_bound(
        apply_rewrite("multicommodity", model.build_program()).program
    ) == pytest.approx(2)


@pytest.mark.parametrize(
    ("variation", "is_kept"),
    [("", False), ("source_row", False), ("negative_cycles", True), ("minimum_flow", True)],
)
def test_commodities_replace_the_flow_only_if_less_flow_is_never_worse(variation, is_kept):
    model = generate_network(np.random.default_rng(0), [variation])
    rewritten = apply_rewrite("multicommodity", model.build_program())
    assert ("balance[1]" in rewritten.derive_names(model.names).rows) == is_kept
    assert rewritten.describe(model.names).startswith(
        "balance: a flow in flow has 3 terminals, and build opens"
    )


def test_the_number_of_commodities_is_bounded(monkeypatch):
    monkeypatch.setattr(commodities, "MAX_COPIED_ARC_COUNT", 30)
    program = generate_network(np.random.default_rng(0)).build_program()
    rewritten = apply_rewrite("multicommodity", program)
    assert 0 < rewritten.program.size.columns - program.size.columns <= 30
    assert_equivalent(program, rewritten)
