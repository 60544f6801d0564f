"""Results with text and HTML representations, for a prompt or a notebook."""

from formulations.reports import layout
from formulations.reports.render import render_html, render_text
from formulations.results.results import StoredResults


class Results(StoredResults):
    """A results directory. It prints as a brief report, and `trials` and `summary` are DataFrames."""

    def __repr__(self) -> str:
        return render_text(layout.build_brief_report(self))

    def _repr_html_(self) -> str:
        return render_html(layout.build_brief_report(self), full_page=False)
