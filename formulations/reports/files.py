"""Write the files that are derived from the trials of a results directory."""

from formulations.atomic_write import write_file_atomically
from formulations.reports import figures, layout
from formulations.reports.render import render_html, render_markdown
from formulations.results import summary
from formulations.results.results import StoredResults
from formulations.results.serialization import encode_csv, wrap_write_errors


def write_reports(results: StoredResults) -> None:
    figure_blocks = figures.draw_figures(results)
    blocks = layout.build_full_report(results, figure_blocks)
    files = {
        "summary.csv": encode_csv([summary.SUMMARY_COLUMNS, *results.build_summary_rows()]),
        **{figure.path: figure.svg for group in figure_blocks.values() for figure in group},
        "report.md": render_markdown(blocks).encode(),
        "report.html": render_html(blocks).encode(),
    }
    with wrap_write_errors(results.path):
        for name, data in files.items():
            (results.path / name).parent.mkdir(exist_ok=True)
            write_file_atomically(results.path / name, data)
