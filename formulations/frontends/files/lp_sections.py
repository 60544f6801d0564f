"""Split the tokens of an LP file into sections. A variable may be named like a section."""

import re
from itertools import pairwise

import numpy as np

from formulations.errors import ModelError
from formulations.frontends.files.lp_lexer import ARROW, NAME, QUADRATIC, Lexemes
from formulations.frontends.files.tokens import Tokens

SECTION_KEYWORDS = {
    "minimize": ["min", "minimize", "minimise", "minimum"],
    "maximize": ["max", "maximize", "maximise", "maximum"],
    "constraints": ["subject to", "such that", "st", "s.t.", "st.", "lazy constraints", "user cuts"],
    "bounds": ["bound", "bounds"],
    "integers": ["gen", "general", "generals", "int", "integer", "integers"],
    "binaries": ["bin", "binary", "binaries"],
    "semi-continuous variables": ["semi", "semis"],
    "sos": ["sos"],
    "general constraints": ["general constraints", "general constraint", "gencons"],
    "piecewise-linear objectives": ["pwlobj"],
    "scenarios": ["scenario"],
    "end": ["end"],
}
SECTIONS = {keyword: section for section, keywords in SECTION_KEYWORDS.items() for keyword in keywords}
FIRST_WORDS = sorted({keyword.split()[0] for keyword in SECTIONS} | {"semi-continuous"})
OBJECTIVE_SECTIONS = ("minimize", "maximize")
LIST_SECTIONS = ("integers", "binaries", "semi-continuous variables")
UNSUPPORTED_SECTIONS = (
    "semi-continuous variables",
    "general constraints",
    "piecewise-linear objectives",
    "scenarios",
)
# Gurobi writes a level after Lazy Constraints.
HEADER = re.compile(
    rb"(?:(subject\s+to|such\s+that|lazy\s+constraints|user\s+cuts|general[ \t]+constraints?)(?![^\s\\])"
    rb"(?:(?<=constraints)[ \t]+-?\d[ \t]*(?=$|\\))?|(semi)-continuous|([a-z.]+))",
    re.IGNORECASE | re.MULTILINE,
)


def split_sections(lexemes: Lexemes) -> list[tuple[str, Lexemes]]:
    """Return each section with its tokens, in the order of the file. The first is the objective."""
    tokens = lexemes.tokens
    candidates = np.flatnonzero(tokens.is_line_start & (lexemes.kinds == NAME))
    headers: list[tuple[str, int, int]] = []  # the section, and the token range of its header
    for index in candidates[tokens[candidates].match_keywords(FIRST_WORDS) >= 0].tolist():
        match = HEADER.match(tokens.text, tokens.starts[index])
        assert match
        section = SECTIONS.get(" ".join(match[match.lastindex or 0].decode().lower().split()))
        end = int(tokens.starts.searchsorted(np.int32(match.end())))
        if section is None or (headers and section in OBJECTIVE_SECTIONS and headers[-1][0] in LIST_SECTIONS):
            continue
        if not headers or end - index > 1 or _is_header(lexemes, index, section, *headers[-1]):
            headers.append((section, index, end))
    if not lexemes:
        raise ModelError("It has no variables.")
    if not headers or headers[0][1] or headers[0][0] not in OBJECTIVE_SECTIONS:
        raise tokens.make_error(0, 'Expected Minimize or Maximize, found "{}".')

    sections = []
    for (section, index, start), (_, end, _) in pairwise([*headers, ("", len(tokens), 0)]):
        if section in UNSUPPORTED_SECTIONS and start < end:
            raise tokens.make_unsupported_error(index, section)
        if section in OBJECTIVE_SECTIONS and index:
            raise tokens.make_unsupported_error(index, "multiple objectives")
        if section == "end" and start < len(tokens):
            raise tokens.make_error(start, 'Found "{}" after End.')
        sections.append((section, lexemes[start:end]))
    if re.compile(rb"(?i)\w+[ \t]+multi-objectives").match(tokens.text, tokens.starts[0]):
        raise tokens.make_unsupported_error(0, "multiple objectives")
    for kind, construct in ((QUADRATIC, "quadratic terms"), (ARROW, "indicator constraints")):
        if (is_found := lexemes.kinds == kind).any():
            raise tokens.make_unsupported_error(int(is_found.argmax()), construct)
    if headers[-1][0] != "end":
        raise tokens.make_error(len(tokens) - 1, 'Expected End after "{}". The file may be truncated.')
    return sections


def _is_alone(tokens: Tokens, index: int) -> bool:
    return bool(tokens.is_line_start[index + 1 : index + 2].all())


def _is_header(
    lexemes: Lexemes, index: int, section: str, current: str, header_index: int, start: int
) -> bool:
    """Whether the keyword of `section` at `index` is a header, and not a variable of the `current` section.

    The header of `current` is at `header_index`, and its tokens begin at `start`.
    """
    tokens = lexemes.tokens
    if index == len(tokens) - 1:
        return True
    if current in LIST_SECTIONS:
        return _is_header_in_list(tokens, index, header_index)
    before = lexemes.kinds[max(start, index - 2) : index].tobytes()
    after = b"" if _is_alone(tokens, index) else lexemes.kinds[index + 1 : index + 2].tobytes()
    if current in OBJECTIVE_SECTIONS:  # two names cannot be adjacent
        is_indented = tokens.get_indent(index) > tokens.get_indent(header_index)
        is_continued = after in (b"N", b"C") or (is_indented and section != "constraints")
        return before.endswith((b"n", b"N")) or not is_continued
    if current == "constraints" and not re.fullmatch(rb"|[<>=].", before):
        return False  # the row is incomplete
    is_free = after == b"n" and tokens.get_word(index + 1).lower() == "free"
    return not (is_free or after in (b"<", b">", b"=", b"N", b"C"))


def _is_header_in_list(tokens: Tokens, index: int, header_index: int) -> bool:
    """In a list of names the grammar allows both readings, so the layout decides, or the file is refused."""
    word, header = tokens.get_word(index), tokens.get_word(header_index)
    earlier = tokens[:header_index]
    is_variable = earlier[earlier.lengths == len(word)].find_in(tokens[index : index + 1]) == 0
    is_indented = tokens.get_indent(index) > tokens.get_indent(header_index)
    if not is_variable.any():
        if not is_indented:
            return True
    elif is_indented:
        return False
    else:
        later_lines = header_index + 1 + np.flatnonzero(tokens.is_line_start[header_index + 1 :])
        if any(tokens.get_indent(line) > tokens.get_indent(index) for line in later_lines.tolist()):
            return True  # this file indents its names
        if (word.islower(), word.isupper()) != (header.islower(), header.isupper()):
            return False
    raise tokens.make_error(
        index, '"{}" could be a section or a variable. Indent variables, and not sections.'
    )
