"""A progress bar on the terminal."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from formulations.escaping import escape_control_characters


@contextmanager
def show_progress_bar() -> Iterator[Callable[[str, float], None] | None]:
    """Yield a callback of a description and the completed fraction, or None if stderr is no terminal."""
    if not sys.stderr.isatty():
        yield None
        return
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

    columns = BarColumn(20), TimeElapsedColumn(), TextColumn("{task.description}", markup=False)
    # A low refresh rate keeps the bar from disturbing the timed solver.
    with Progress(*columns, console=Console(stderr=True), transient=True, refresh_per_second=1) as bar:
        task = bar.add_task("starting", total=1.0)
        yield lambda text, done: bar.update(task, description=escape_control_characters(text), completed=done)
