import math
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from formulations.reports.sentences.explanations import explain_ranking
from formulations.results.summary import Cell, Ranking
from tests.support import make_trials


def explain_ratio(ratio, winner, loser):
    cells = [
        Cell(make_trials(name, *[s] * 9, **fields))
        for name, s, fields in (("w", 1.0, winner), ("l", ratio, loser))
    ]
    (sentence,) = explain_ranking(Ranking.from_cells(cells))
    return sentence


def test_facts_that_favour_the_loser_come_after_despite():
    winner = {"integers": 1, "nodes": 876, "iterations": 10_000, "rows": 100, "relaxation": 2.52}
    loser = {"integers": 1, "nodes": 259, "iterations": 38_000, "rows": 400, "relaxation": 3.85}
    assert explain_ratio(9.3, winner, loser) == (
        "w is 9.3x faster than l: 13x fewer iterations per node (3.8x fewer in all) and 2.4x less time per "
        "iteration (4.0x fewer rows), despite 3.4x more nodes (a relaxation gap of 64% against 45%)."
    )


@pytest.mark.parametrize(
    ("relaxation", "evidence"), [(3.5, " (a relaxation gap of 1.0% against 50%)"), (6.93, ""), (6.999, "")]
)
def test_a_relaxation_is_a_reason_only_if_it_is_tighter(relaxation, evidence):
    loser = {"integers": 1, "nodes": 9, "relaxation": relaxation}
    assert explain_ratio(9, {"integers": 1, "nodes": 1, "relaxation": 6.93}, loser).endswith(
        f": 9.0x fewer nodes{evidence}."
    )


@pytest.mark.parametrize("fields", [{}, {"iterations": 100}])
def test_it_says_when_nothing_explains_a_lead(fields):
    assert "nothing that was measured explains" in explain_ratio(4, fields, fields)


counts = st.integers(0, 10**5)


@settings(max_examples=300)
@given(
    st.floats(2, 500),
    st.tuples(counts, counts),
    st.tuples(counts, counts),
    st.tuples(counts, counts),
    st.booleans(),
)
def test_the_printed_factors_multiply_to_the_ratio_and_the_largest_leads(ratio, nodes, iterations, rows, mip):
    sides = [
        {"iterations": iterations[i], "rows": rows[i], **({"integers": 1, "nodes": nodes[i]} if mip else {})}
        for i in (0, 1)
    ]
    reasons = re.sub(r" \(.*?\)", "", explain_ratio(ratio, *sides).partition(": ")[2])
    parts = reasons.partition("despite")[::2]
    assert "more" not in parts[0]
    assert not re.search("fewer|less", parts[1])
    favorable, unfavorable = (
        [float(x.replace(",", "")) for x in re.findall(r"([\d,.]+)x", part)] for part in parts
    )
    assert favorable == sorted(favorable, reverse=True)
    assert math.prod(favorable) / math.prod(unfavorable) == pytest.approx(
        ratio, rel=0.1
    )  # each has two digits
