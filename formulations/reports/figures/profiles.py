"""Performance profiles (Dolan and Moré, Mathematical Programming 91, 2002)."""

from formulations.reports.figures import canvas
from formulations.reports.figures.canvas import CaptionedFigures, FigureContext
from formulations.reports.sentences.headlines import describe_job_count
from formulations.results.ranking import CLOCK_RESOLUTION_S

# Fewer instances make a staircase that says no more than the tables.
MIN_INSTANCES = 3


def draw_profiles(context: FigureContext) -> CaptionedFigures:
    scores = context.results.aggregate_scores[context.problem]
    jobs = {job for score in scores for job in score.penalized_times}
    if len(scores) < 2 or len(jobs) < MIN_INSTANCES:
        return
    solved = [{job: score.penalized_times[job] for job in score.solved} for score in scores]
    best = {job: min((times[job] for times in solved if job in times), default=0) for job in jobs}
    shown = scores[: len(canvas.MARKERS)]
    curves = [
        sorted(max(seconds / max(best[job], CLOCK_RESOLUTION_S), 1) for job, seconds in times.items())
        for times in solved[: len(shown)]
    ]
    end = 1.3 * max([1.6, *(ratio for ratios in curves for ratio in ratios)])
    figure, (axes,) = canvas.create_panels([context.problem], 3.0)
    one_solver, lines = len({score.solver for score in scores}) == 1, {}
    for score, ratios, color, marker in zip(shown, curves, canvas.COLORS, canvas.MARKERS, strict=False):
        fractions = [count / len(jobs) for count in range(len(ratios) + 1)]
        parts = [score.formulation] * (len(context.formulations) > 1) + [score.solver] * (not one_solver)
        color = context.colors[score.formulation] if one_solver else color
        marked = slice(1, -1, max(len(ratios) // 8, 1))
        x, y = [1, *ratios, end], [*fractions, fractions[-1]]
        (line,) = axes.step(x, y, where="post", color=color, marker=marker, markevery=marked, markersize=4)
        lines[" on ".join(parts)] = line
    axes.set_xscale("log", base=2)
    axes.set(xlim=(0.97, end), xlabel="within this factor of the best")
    axes.set(ylim=(-0.03, 1.03), ylabel="instances")
    axes.xaxis.set_major_formatter("{x:g}x")
    axes.yaxis.set_major_formatter("{x:.0%}")
    canvas.add_legend(figure, lines)
    job_count = describe_job_count(context.results, context.problem)
    subset = f", for the {len(shown)} best means of {len(scores)}" * (len(shown) < len(scores))
    yield (
        figure,
        (
            f"Dolan-Moré performance profiles over {job_count}{subset}. Higher and further left is better. "
            "A curve that ends below 100% has solves that failed, were stopped or are unsupported."
        ),
    )
