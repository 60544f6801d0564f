"""Escaping of users' text for terminals, Markdown and spreadsheets."""

import re

# Control characters, and the marks that reverse the direction of the text after them.
_CONTROL_CHARACTERS = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
_MARKDOWN_SYNTAX = re.compile(r"[\\`*\[\]|~$#!]|(?<![^\W_])_|_(?![^\W_])|:(?=//)|(?<=www)\.|@")
# A spreadsheet runs a cell that starts like this. The apostrophe is listed so that quoting can be undone.
_FORMULA_PREFIX = re.compile(r"\s*[=+\-@]|['\t\r\n]")


def escape_control_characters(text: str) -> str:
    """Replace the control characters of `text` with their escape sequences."""
    return _CONTROL_CHARACTERS.sub(lambda match: ascii(match[0])[1:-1], text)


def escape_markdown(text: str) -> str:
    """Escape `text` so that Markdown renders it literally, in a table cell too."""
    escaped = _MARKDOWN_SYNTAX.sub(r"\\\g<0>", escape_control_characters(text))
    return escaped.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")


def escape_cell(text: str) -> str:
    """Escape `text` so that a spreadsheet does not run it as a formula."""
    return "'" + text if _FORMULA_PREFIX.match(text) else text


def unescape_cell(cell: str) -> str:
    """Undo `escape_cell`."""
    return cell.removeprefix("'")
