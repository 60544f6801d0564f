"""Render blocks as Markdown, HTML or terminal text. All escaping of users' text happens here."""

import io
import re
from base64 import b64encode
from collections.abc import Iterable, Iterator
from importlib.resources import files
from pathlib import PurePosixPath
from typing import TextIO

from rich import box
from rich.console import Console, JustifyMethod, RenderableType
from rich.table import Table as Grid
from rich.text import Text

from formulations.escaping import escape_control_characters, escape_markdown
from formulations.reports.blocks import Block, BulletList, FigureBlock, Heading, Paragraph, TableBlock

# A page with this many sections gets a table of contents.
MIN_SECTIONS_FOR_TOC = 6
TONE_STYLES = {"plain": "", "finding": "bold", "alert": "bold red"}
VERDICT_STYLES = {"fastest": "bold green", "tie": "green", "error": "red", "failed": "red", "in doubt": "red"}


def render_markdown(blocks: Iterable[Block]) -> str:
    return "\n\n".join(filter(None, ("\n".join(_render_markdown_block(block)) for block in blocks))) + "\n"


def _render_markdown_block(block: Block) -> Iterator[str]:
    match block:
        case Heading(text, level):
            yield f"{'#' * level} {escape_markdown(text)}"
        case Paragraph(text, tone):
            yield _escape_paragraph(text) if tone == "plain" else f"**{_escape_paragraph(text)}**"
        case BulletList(items):
            yield from (f"- {_escape_paragraph(item)}" for item in items)
        case TableBlock(header, rows, text_columns):
            lines = [" | ".join(map(escape_markdown, row)) for row in (header, *rows)]
            lines.insert(1, " | ".join("---" if name in text_columns else "--:" for name in header))
            yield from (f"| {line} |" for line in lines)
        case FigureBlock(path, caption):
            yield from (f"![{PurePosixPath(path).stem}]({path})", "", _escape_paragraph(caption))


def _escape_paragraph(text: str) -> str:
    """At the start of a line, `1.` or a dash would begin a list."""
    return re.sub(r"^(\d*)([-+.)])(?= |-|$)", r"\1\\\2", escape_markdown(text).strip())


def render_html(blocks: Iterable[Block], full_page: bool = True) -> str:
    from jinja2 import Environment

    environment = Environment(autoescape=True, trim_blocks=True, lstrip_blocks=True)
    environment.filters |= {"text": escape_control_characters, "base64": lambda svg: b64encode(svg).decode()}
    template = environment.from_string((files(__package__) / "report.html.jinja").read_text(encoding="utf-8"))
    numbered = [(number, type(block).__name__, block) for number, block in enumerate(blocks)]
    sections = [(i, item) for i, _, item in numbered if isinstance(item, Heading) and item.level in (2, 3)]
    contents = sections if full_page and len(sections) >= MIN_SECTIONS_FOR_TOC else []
    return template.render(blocks=numbered, contents=contents, full_page=full_page)


def render_text(blocks: Iterable[Block]) -> str:
    buffer = io.StringIO()
    print_blocks(blocks, buffer)
    return buffer.getvalue().rstrip()


def print_blocks(blocks: Iterable[Block], file: TextIO | None = None) -> None:
    """Print to a terminal, in colour, or to a pipe, without."""
    console = Console(file=file, force_jupyter=False, color_system=None if file else "auto")
    console.width = min(console.width, 110)
    for index, block in enumerate(blocks):
        if block == BulletList([]):
            continue
        if index and isinstance(block, Heading):
            console.line()
        with console.capture() as captured:
            console.print(_render_terminal_block(block, console.width))
        print(re.sub(r" +$", "", captured.get(), flags=re.MULTILINE), end="", file=console.file)


def measure_height(block: Block, width: int) -> int:
    """Count the lines that `print_blocks` prints for `block` in a terminal of `width` columns."""
    shown = _render_terminal_block(block, width)
    return len(Console(width=width, force_jupyter=False).render_lines(shown)) + isinstance(block, Heading)


def _fit_table_width(table: TableBlock, width: int) -> dict[str, list[str]]:
    """Return the columns of `table`, without the optional sizes if names would wrap at `width`."""
    columns = {name: [row[j] for row in table.rows] for j, name in enumerate(table.header)}
    for optional_column in ("columns", "rows"):
        if sum(1 + max(map(len, [name, *cells])) for name, cells in columns.items()) > width + 1:
            columns.pop(optional_column, None)
    return columns


def _render_terminal_block(block: Block, width: int) -> RenderableType:
    match block:
        case Heading(text):
            return Text(escape_control_characters(text), "bold cyan")
        case Paragraph(text, tone):
            return Text(escape_control_characters(text), TONE_STYLES[tone])
        case BulletList(items):
            grid = Grid.grid(padding=(0, 1))
            grid.add_column()
            grid.add_column(overflow="fold")
            for item in items:
                grid.add_row("-", Text(escape_control_characters(item)))
            return grid
        case TableBlock():
            grid = Grid(box=box.SIMPLE_HEAD, padding=0, show_edge=False, header_style="")
            columns = _fit_table_width(block, width)
            for name in columns:
                # Only text columns wrap in a narrow terminal, and none is truncated.
                is_text = name in block.text_columns
                wraps = is_text and name != "verdict"
                justify: JustifyMethod = "left" if is_text else "right"
                grid.add_column(name, justify=justify, overflow="fold", no_wrap=not wraps)
            for row in zip(*columns.values(), strict=True):
                grid.add_row(*(Text(escape_control_characters(c), VERDICT_STYLES.get(c, "")) for c in row))
            return grid
    return Text(block.path)
