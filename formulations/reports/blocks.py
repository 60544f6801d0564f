"""The blocks of a report. Text is unescaped; each renderer escapes it for its output format."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Heading:
    """Level 1 is the page title. Levels 2 and 3 form the table of contents."""

    text: str
    level: int


@dataclass(frozen=True)
class Paragraph:
    """Text that is emphasized unless `tone` is plain."""

    text: str
    tone: Literal["plain", "finding", "alert"] = "plain"


@dataclass(frozen=True)
class BulletList:
    """A list of sentences. An empty list renders nothing."""

    items: list[str]


@dataclass(frozen=True)
class TableBlock:
    """Rows of cells that are already formatted, under a header."""

    header: list[str]
    rows: list[list[str]]
    text_columns: tuple[str, ...]
    """The left-aligned columns. The others are numeric."""

    @classmethod
    def from_records(cls, records: list[dict[str, str]], *text_columns: str) -> TableBlock:
        """Build a table of `records`, omitting the columns that are empty in all of them."""
        header = [name for name in records[0] if any(record[name] for record in records)]
        rows = [[record[name] for name in header] for record in records]
        return cls(header, rows, text_columns)


@dataclass(frozen=True)
class FigureBlock:
    """A figure with its caption. Markdown links to its file, and HTML embeds it."""

    path: str
    """Relative to the results directory."""
    caption: str
    svg: bytes


Block = Heading | Paragraph | BulletList | TableBlock | FigureBlock
