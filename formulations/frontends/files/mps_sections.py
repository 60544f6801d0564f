"""Split the tokens of an MPS file into sections of records, and read the objective sense."""

import re
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise

import numpy as np

from formulations.core.program import Mask, Vector
from formulations.errors import ModelError
from formulations.frontends.files.tokens import Indices, Tokens, parse_number

SUPPORTED_SECTIONS = ("name", "objsense", "objname", "rows", "columns", "rhs", "ranges", "bounds", "sos")
# Lazy constraints and user cuts are constraints. SETS is Xpress's name for SOS.
SECTION_ALIASES = {"lazycons": "rows", "usercuts": "rows", "sets": "sos", "objsens": "objsense"}
UNSUPPORTED_SECTIONS = {
    "quadobj": "quadratic objectives",
    "qmatrix": "quadratic objectives",
    "qsection": "quadratic terms",
    "qcmatrix": "quadratic constraints",
    "csection": "conic constraints",
    "indicators": "indicator constraints",
    "gencons": "general constraints",
    "pwlobj": "piecewise-linear objectives",
    "scenarios": "scenarios",
}
KEYWORDS = (*SUPPORTED_SECTIONS, *SECTION_ALIASES, *UNSUPPORTED_SECTIONS, "endata")
# The zero-based character ranges of fields 2, 3 and 5 of the fixed format, which hold names.
FIXED_NAME_FIELDS = ((4, 12), (14, 22), (39, 47))

NEGATED_OBJECTIVE_COMMENT = "* The objective is negated: the original model maximises."
PULP_MAXIMIZE_COMMENT = re.compile(rb"^\*SENSE:\s*MAX", re.IGNORECASE | re.MULTILINE)
# PuLP 3 writes 3.000000000000e+00 and keeps the costs. PuLP 4 writes 3.000000000000e0 and negates them.
PULP_3_NUMBER = re.compile(rb"\.\d{12}e(?:\+\d|-0)\d")
PULP_4_NUMBER = re.compile(rb"\.\d{12}e(?:\d|-[1-9]\s)")


@dataclass(frozen=True, eq=False)
class Records:
    """The data lines of a section."""

    tokens: Tokens

    @cached_property
    def starts(self) -> Indices:
        """The index of the first token of each record."""
        return np.flatnonzero(self.tokens.is_line_start)

    @cached_property
    def field_counts(self) -> Indices:
        return np.diff(self.starts, append=len(self.tokens))

    def get_field(self, position: Indices | int) -> Tokens:
        """Return the token at `position` in each record."""
        return self.tokens[self.starts + position]

    def reject_invalid(self, is_invalid: Mask, message: str) -> None:
        """Raise an error for the first record where `is_invalid` holds."""
        if is_invalid.any():
            self.get_field(0).reject_invalid(is_invalid, message)


def parse_values(tokens: Tokens) -> Vector:
    """Return the value of each token. Fortran's exponent, as in 1.5D+03, is accepted."""
    values = tokens.parse_numbers()
    for index in np.flatnonzero(np.isnan(values)).tolist():
        word = tokens.get_word(index).lower()
        values[index] = parse_number(word.replace("d", "e")) if "d" in word else np.nan
        if np.isnan(values[index]):
            raise tokens.make_error(index, '"{}" is not a number.')
    return values


def remove_comments(tokens: Tokens) -> Tokens:
    """Remove lines that start with `*`, and the rest of a line from a `$` that does not start a name."""
    initials = tokens.get_bytes()
    candidates = np.flatnonzero((initials == ord("*")) | (initials == ord("$"))).tolist()
    if not candidates:
        return tokens
    is_kept, dollar_names = np.ones(len(tokens), bool), set()
    for index in candidates:
        word = tokens.get_word(index)
        if not is_kept[index] or word in dollar_names:
            continue
        if word[0] == "*":
            is_comment = tokens.is_line_start[index] and (word == "*" or not tokens.get_indent(index))
        else:  # a name is declared in one of the first two fields
            is_comment = word == "$" or not tokens.is_line_start[max(index - 1, 0) : index + 1].any()
        if is_comment:
            end = index + 1
            while end < len(tokens) and not tokens.is_line_start[end]:
                end += 1
            is_kept[index:end] = False
        elif word[0] == "$":
            dollar_names.add(word)
    return tokens[is_kept]


def split_sections(tokens: Tokens) -> dict[str, Records]:
    """Return the records of each of `SUPPORTED_SECTIONS`."""
    headers = _find_headers(tokens)
    for index, keyword in headers:  # also after ENDATA, where old files append a quadratic objective
        if construct := UNSUPPORTED_SECTIONS.get(keyword):
            raise tokens.make_unsupported_error(index, f"{construct} (section {keyword.upper()})")
    if "endata" not in (keywords := [keyword for _, keyword in headers]):
        raise ModelError("It has no ENDATA line, so it is truncated or not in MPS format.")
    if headers[0][0]:
        raise tokens.make_error(0, 'Expected NAME or ROWS, found "{}".')
    sections = dict.fromkeys(SUPPORTED_SECTIONS, tokens[:0])
    for (index, keyword), (end, _) in pairwise(headers[: keywords.index("endata") + 1]):
        if (section := SECTION_ALIASES.get(keyword, keyword)) not in sections:
            raise tokens.make_error(index, '"{}" is neither a section nor a complete record.')
        start = index + 1
        if section not in ("objsense", "objname"):  # skip an argument, such as Gurobi's LAZYCONS 2
            start += int(tokens.is_line_start[start : end + 1].argmax())
        sections[section] = sections[section] + tokens[start:end] if sections[section] else tokens[start:end]
    return {section: Records(section_tokens) for section, section_tokens in sections.items()}


def _find_headers(tokens: Tokens) -> list[tuple[int, str]]:
    """Return the token index and keyword of each section header.

    A record in COLUMNS, RHS or RANGES has at least two fields, and three if it is not indented, so a
    row, column or set may have any name.
    """
    lines = Records(tokens)
    is_candidate = lines.field_counts <= 2
    is_candidate[:3] = True  # NAME, which may follow OBJSENSE, takes any number of words
    starts, field_counts = lines.starts[is_candidate], lines.field_counts[is_candidate]
    matches = tokens[starts].match_keywords(KEYWORDS)
    selected = (matches >= 0) | (field_counts == 1)
    headers: list[tuple[int, str]] = []
    for index, field_count in zip(starts[selected].tolist(), field_counts[selected].tolist(), strict=True):
        keyword, is_indented = tokens.get_word(index).lower(), tokens.get_indent(index) > 0
        is_preamble = all(previous in ("name", "objsense", "objname") for _, previous in headers[-3:])
        if headers and headers[-1] in ((index - 1, "objsense"), (index - 1, "objname")):
            continue  # the value of that section
        if keyword in KEYWORDS:
            if field_count == 1 or is_preamble or not is_indented:
                headers.append((index, keyword))
        elif not is_indented and keyword not in ("s1", "s2"):
            headers.append((index, keyword))
    return headers


def merge_fixed_fields(tokens: Tokens) -> Tokens:
    """Join the tokens within each name field of the fixed format, where a name may contain spaces."""
    data = np.frombuffer(tokens.text, np.uint8)
    line_offsets = np.append(0, np.flatnonzero(data == ord("\n")) + 1)
    line_offsets = line_offsets[line_offsets.searchsorted(tokens.starts, side="right") - 1]
    ends = tokens.starts + tokens.lengths
    is_continuation = np.zeros(len(tokens), bool)
    for field_start, field_end in FIXED_NAME_FIELDS:
        is_inside = (tokens.starts - line_offsets >= field_start) & (ends - line_offsets <= field_end)
        is_continuation[1:] |= is_inside[1:] & is_inside[:-1] & ~tokens.is_line_start[1:]
    merged = tokens[~is_continuation]
    return replace(merged, lengths=ends[np.append(~is_continuation[1:], True)] - merged.starts)


def read_sense(objsense: Tokens, preamble: bytes) -> tuple[bool, bool]:
    """Return whether the model maximises, and whether the file holds its objective negated.

    `preamble` is the text before the first row.
    """
    if objsense:
        sense = " ".join(objsense.decode_words()).lower()
        if not re.fullmatch(r"(min|max)(imi[sz]e)?", sense):
            raise objsense.make_error(0, 'OBJSENSE must be MIN or MAX, found "{}".')
        return sense.startswith("max"), False
    if NEGATED_OBJECTIVE_COMMENT.encode() in preamble:
        return True, True
    if not PULP_MAXIMIZE_COMMENT.search(preamble):
        return False, False
    is_pulp_3, is_pulp_4 = (bool(number.search(objsense.text)) for number in (PULP_3_NUMBER, PULP_4_NUMBER))
    if is_pulp_3 == is_pulp_4:
        raise ModelError(
            "It is marked *SENSE:Maximize, but its number format does not show whether PuLP 4 wrote it, "
            "which negates the costs, or PuLP 3, which does not. Write it with with_objsense=True."
        )
    return True, is_pulp_4
