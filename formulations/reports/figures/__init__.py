"""The report's figures. Each is drawn only where the study has the data for it."""

import io
import re
import warnings

from matplotlib import style

from formulations.reports.blocks import FigureBlock
from formulations.reports.figures import heatmap, patterns, phases, profiles, progress, scaling
from formulations.reports.figures.canvas import STYLE, FigureContext
from formulations.results.results import StoredResults
from formulations.results.serialization import read_patterns

EMPTY_METADATA = dict.fromkeys(("Date", "Creator", "Type", "Format"))
FIGURE_KINDS = {
    "phases": phases.draw_phases,
    "progress": progress.draw_progress,
    "solvers": heatmap.draw_heatmap,
    "scaling": scaling.draw_scaling,
    "profiles": profiles.draw_profiles,
    "patterns": patterns.draw_patterns,
}


def draw_figures(results: StoredResults) -> dict[str, list[FigureBlock]]:
    """Draw each problem's figures as reproducible SVG."""
    blocks: dict[str, list[FigureBlock]] = {}
    stored_patterns = read_patterns(results.path)
    with style.context(STYLE, after_reset=True), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # the browser's fonts draw the text
        for number, (problem, rankings) in enumerate(results.problems.items(), 1):
            context = FigureContext(results, rankings, stored_patterns)
            stem = f"figures/{number}-{re.sub(r'[^A-Za-z0-9]+', '-', problem)[:40].strip('-')}"
            blocks[problem] = []
            for kind, draw_kind in FIGURE_KINDS.items():
                for index, (figure, caption) in enumerate(draw_kind(context)):
                    svg = io.BytesIO()
                    figure.savefig(svg, format="svg", metadata=EMPTY_METADATA)
                    path = f"{stem}-{kind}{index or ''}.svg"
                    blocks[problem].append(FigureBlock(path, caption, svg.getvalue()))
    return blocks
