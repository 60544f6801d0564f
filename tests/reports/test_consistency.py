"""The numbers of one report follow from each other, and its advice from its findings."""

import re
from pathlib import Path
from random import Random

import pytest

from formulations import Results
from formulations.reports import layout, tables
from formulations.reports.figures import scaling
from formulations.reports.figures.canvas import FigureContext
from formulations.reports.render import render_markdown
from formulations.reports.sentences.explanations import explain_ranking
from formulations.reports.sentences.headlines import build_headlines
from formulations.results.findings import FINDINGS_FILE, BigM, ModelBreakdown, encode_findings
from formulations.results.trial import JobKey
from tests.support import make_trials, write_results

SECONDS_PER_UNIT = {"s": 1, "ms": 1e-3, "µs": 1e-6}


def parse_number(text):
    number, _, unit = text.removesuffix("x").replace(",", "").partition(" ")
    return float(number) * SECONDS_PER_UNIT.get(unit, 1)


def parse_column(table, name):
    return [parse_number(row[table.header.index(name)]) for row in table.rows]


def approximate_ratio(numerator, denominator):
    return pytest.approx(numerator / denominator, rel=0.035)  # 2.0x has two digits, and each operand three


@pytest.mark.parametrize("seed", range(12))
def test_printed_ratios_are_quotients_of_printed_values(seed):
    random, integer_count = Random(seed), seed % 2
    trials = []
    for name, scale in (("a", 1e-3), ("b", 3e-2)):
        for instance_seed in range(1 + seed % 3 + (name == "a" and seed > 5)):  # as after an interruption
            for _ in range(3):
                fields = {
                    "seed": instance_seed,
                    "integers": integer_count,
                    "iterations": random.randint(50, 99),
                }
                trials += make_trials(name, scale * random.lognormvariate(0, 0.7), **fields)
    results = write_results(trials)
    (cell_ranking,) = results.rankings
    ranking, effort = (
        tables.build_ranking_table(cell_ranking, wide=True),
        tables.build_effort_table(cell_ranking),
    )
    times, iterations = parse_column(ranking, "solve"), parse_column(effort, "iterations")
    unit_times = parse_column(effort, "per iteration")
    assert parse_column(ranking, "ratio")[1] == approximate_ratio(times[1], times[0])
    assert unit_times[1] == approximate_ratio(times[1], iterations[1])
    factor = re.search(r"(\S+) less time per iteration", explain_ranking(cell_ranking)[0])[1]
    assert parse_number(factor) == approximate_ratio(unit_times[1], unit_times[0])


def test_time_of_the_best_incumbent_is_averaged_as_the_solve_time_is():
    trials = [
        make_trials("a", seconds, integers=1, best_incumbent_s=seconds)[0] for seconds in (1.0, 8.0, 8.0)
    ]
    (cell_ranking,) = write_results(trials).rankings
    assert parse_column(tables.build_search_table(cell_ranking, wide=True), "best found") == [4]
    assert parse_column(tables.build_ranking_table(cell_ranking, wide=True), "solve") == [4]


def test_ratio_across_instances_excludes_the_shift_and_counts_agree():
    results = write_results(
        trial
        for name, seconds in (("a", 0.002), ("b", 0.008))
        for instance in ("m=1", "m=2")
        for seed in range(3)
        for trial in make_trials(name, seconds, instance=instance, seed=seed)
    )
    report = render_markdown(layout.build_full_report(results, {"p": []}))
    assert "solved 6 of 6 instance-seed pairs in a mean of 2.00 ms, 4.0x ahead of b." in report
    assert "p across 6 instance-seed pairs" in report
    assert "| 6 of 6 | 8.00 ms | 4.0x | 4.0x to 4.0x |" in report


@pytest.mark.parametrize("instances", [["m=1"], ["m=1", "m=2"]])
@pytest.mark.parametrize(
    ("slowdown", "big_ms", "expected"),
    [
        (1.05, {"a": 1e5}, "b"),
        (1.05, {"a": 1e9, "b": 1e5}, "b"),
        (1.05, {"b": 1e5}, "a"),
        (1.05, {}, "a"),
        (5, {"a": 1e5}, "a"),
    ],
)
def test_tie_is_broken_against_a_flagged_big_m(instances, slowdown, big_ms, expected):
    write_results(
        trial
        for instance in instances
        for name, seconds in (("a", 1.0), ("b", slowdown))
        for trial in make_trials(name, *[seconds] * 3, instance=instance)
    )
    findings = [
        ModelBreakdown(JobKey("p", "m=1", 0), name, (), (BigM("row", "y", size, 10, True, 1),))
        for name, size in big_ms.items()
    ]
    Path("stored-results", FINDINGS_FILE).write_bytes(encode_findings(findings))
    (headline,) = build_headlines(Results("stored-results"))
    assert headline.startswith(f"For p, use {expected} on highs.")
    assert headline.endswith("against a for its oversized big-M.") == (expected == "b")


@pytest.mark.parametrize(("sizes", "expected"), [([1, 2], "a"), ([1, 2, 4], "a: 2.00")])
def test_growth_exponent_needs_three_sizes(sizes, expected):
    trials = [trial for size in sizes for trial in make_trials("a", size**2, instance=f"m={size}")]
    results = write_results(trials, study={"instances": {"p": {f"m={size}": {"m": size} for size in sizes}}})
    ((figure, _),) = scaling.draw_scaling(FigureContext(results, results.rankings, {}))
    assert [text.get_text() for text in figure.axes[0].get_legend().get_texts()] == [expected]
