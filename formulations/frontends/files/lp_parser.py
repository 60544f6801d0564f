"""Parse a file in the LP format of CPLEX, with the extensions that other writers use."""

import re
from functools import reduce
from operator import add

import numpy as np
from scipy.sparse import csr_array

from formulations.core.program import LinearProgram, Mask, Sos, Vector
from formulations.frontends.files.lp_lexer import (
    GREATER,
    IS_RELATION,
    LABEL,
    LESS,
    NAME,
    NUMBER,
    SIGNED_NAME,
    SIGNED_NUMBER,
    Lexemes,
    tokenize_lp,
)
from formulations.frontends.files.lp_sections import split_sections
from formulations.frontends.files.model import FileModel, build_sos, convert_infinities, finalize_program
from formulations.frontends.files.tokens import Indices, Tokens

# The grammars are regular expressions over token kinds: n is a name, c a number, N and C the same after a
# sign, L a label, r a right-hand side and f the word "free". Each matches as far as the input is valid.
RIGHT_HAND_SIDE, FREE = b"rf"
EXPRESSION = rb"(?:(?:cn?+|n)?+(?:Cn?+|N)*+)"
OBJECTIVE_GRAMMAR = rb"L?%b" % EXPRESSION
ROW_GRAMMAR = rb"L?(?:[cC]<%b<|[cC]>%b>|%b[<>=])r" % ((EXPRESSION,) * 3)
ROW_PREFIX = rb"L?(?:[cC][<>])?%b(?:[<>=][cC]?)?" % EXPRESSION
BOUND_GRAMMAR = rb"[cC]<n<[cC]|[cC]>n>[cC]|[cC][<>=]n|n[<>=][cC]|nf"
SOS_GRAMMAR = rb"(LL?)((?:L[cC])+)"
# GLPK writes the objective's constant only in a comment.
GLPK_CONSTANT = re.compile(rb"\n\\\* constant term = ([-+]?\d+\.?\d*(?:e[-+]?\d+)?) \*\\")


def parse_lp(text: bytes) -> FileModel:
    """Parse `text`. Columns are in order of first appearance."""
    (sense, objective), *sections = split_sections(tokenize_lp(text))

    def get_section(name: str) -> Lexemes:
        return reduce(add, [lexemes for section, lexemes in sections if section == name] or [objective[:0]])

    rows, bounds, integers, binaries = map(get_section, ("constraints", "bounds", "integers", "binaries"))
    _check_grammar(objective, OBJECTIVE_GRAMMAR, "the objective")
    _classify_row_tokens(rows)
    _check_grammar(rows, rb"(?:%b)*+" % ROW_GRAMMAR, "a constraint", ROW_PREFIX)
    _classify_bound_tokens(bounds)
    _check_grammar(bounds, rb"(?:%b)*+" % BOUND_GRAMMAR, "a bound", rb"(?:[cC][<>=]?|n[<>=]?)?")
    for names in (integers, binaries):
        _check_grammar(names, rb"n*", "a list of variables")

    parts = objective, rows, bounds, integers, binaries
    positions = [np.flatnonzero((part.kinds == NAME) | (part.kinds == SIGNED_NAME)) for part in parts]
    names_used = Tokens.join_parts(
        [part.tokens[indices] for part, indices in zip(parts, positions, strict=True)]
    )
    codes, first_occurrences = names_used.index_words()
    column_names, column_count = names_used[first_occurrences], len(first_occurrences)
    objective_columns, row_columns, bound_columns, integer_columns, binary_columns = np.split(
        codes, np.cumsum([len(indices) for indices in positions[:-1]])
    )

    costs, constants = _evaluate_terms(objective, positions[0])
    offset = objective.values[constants].sum() + sum(map(float, GLPK_CONSTANT.findall(text)))
    row_ends = np.flatnonzero(rows.kinds == RIGHT_HAND_SIDE)
    coefficients, constants = _evaluate_terms(rows, positions[1])
    pointers = np.append(0, positions[1].searchsorted(row_ends)).astype(np.int32)
    matrix = csr_array((coefficients, row_columns, pointers), (len(row_ends), column_count)).tocsc()
    matrix.sum_duplicates()
    program = LinearProgram(
        np.bincount(objective_columns, costs, column_count).astype(float),
        matrix,
        *_compute_row_bounds(rows, row_ends, constants),
        *_compute_column_bounds(bounds, positions[2], bound_columns, column_count),
        integer=np.bincount(integer_columns, minlength=column_count) > 0,
        offset=float(offset),
        maximize=sense == "maximize",
        sos=_parse_sos(get_section("sos"), column_names),
    )
    program = finalize_program(program, np.bincount(binary_columns, minlength=column_count) > 0, column_names)
    labels = np.flatnonzero(rows.kinds == LABEL)
    return FileModel(program, column_names, rows.tokens[labels], row_ends.searchsorted(labels))


def _check_grammar(lexemes: Lexemes, grammar: bytes, context: str, prefix: bytes = b"") -> None:
    """Raise an error at the first token after `grammar` and the `prefix` of an incomplete statement."""
    match = re.match(rb"%b(?P<prefix>%b)" % (grammar, prefix), lexemes.kinds.tobytes())
    assert match
    if match.end() < len(lexemes):
        raise lexemes.tokens.make_error(match.end(), f'Unexpected "{{}}" in {context}.')
    if match["prefix"]:
        raise lexemes.tokens.make_error(match.end() - 1, f'The section ends after "{{}}", within {context}.')


def _shift_mask(mask: Mask, distance: int, fill: bool = False) -> Mask:
    """Return `mask[i - distance]` at each index i, or `fill` outside the array."""
    padding = np.full(abs(distance), fill)
    if distance > 0:
        return np.concatenate([padding, mask])[: len(mask)]
    return np.append(mask, padding)[-distance:]


def _convert_infinity_names(lexemes: Lexemes, is_candidate: Mask) -> None:
    """Make a number of each candidate that is spelled inf or infinity."""
    indices = np.flatnonzero(is_candidate & ((lexemes.kinds == NAME) | (lexemes.kinds == SIGNED_NAME)))
    indices = indices[lexemes.tokens[indices].match_keywords(["inf", "infinity"]) >= 0]
    lexemes.kinds[indices] = SIGNED_NUMBER
    lexemes.values[indices] *= np.inf


def _mark_numbers(lexemes: Lexemes) -> Mask:
    return (lexemes.kinds == NUMBER) | (lexemes.kinds == SIGNED_NUMBER)


def _classify_row_tokens(rows: Lexemes) -> None:
    """Mark each right-hand side: a number after a relation, and before a new line or a label."""
    is_last = _shift_mask(rows.tokens.is_line_start | (rows.kinds == LABEL), -1, fill=True)
    is_last &= _shift_mask(IS_RELATION[rows.kinds], 1)
    _convert_infinity_names(rows, is_last)
    rows.kinds[is_last & _mark_numbers(rows)] = RIGHT_HAND_SIDE


def _classify_bound_tokens(bounds: Lexemes) -> None:
    """Mark inf, infinity and free where they are keywords, and not names of variables."""
    is_name, is_relation = bounds.kinds == NAME, IS_RELATION[bounds.kinds]
    is_line_start = bounds.tokens.is_line_start
    is_right_operand = _shift_mask(is_relation, 1) & _shift_mask(is_name, 2)
    is_left_operand = _shift_mask(is_relation, -1) & _shift_mask(is_name, -2) & is_line_start
    _convert_infinity_names(bounds, ~is_name | is_right_operand | is_left_operand)
    indices = np.flatnonzero(is_name & _shift_mask(is_name, 1) & ~is_line_start)
    bounds.kinds[indices[bounds.tokens[indices].match_keywords(["free"]) == 0]] = FREE


def _evaluate_terms(lexemes: Lexemes, name_positions: Indices) -> tuple[Vector, Indices]:
    """Return the coefficient of each name, and the positions of the numbers that are not coefficients."""
    is_number = _mark_numbers(lexemes)
    is_coefficient = is_number & _shift_mask(lexemes.kinds == NAME, -1)
    coefficients = lexemes.values.take(name_positions - _shift_mask(is_coefficient, 1).take(name_positions))
    if (is_infinite := np.isinf(coefficients)).any():
        lexemes.tokens[name_positions].reject_invalid(is_infinite, 'The coefficient of "{}" is infinite.')
    return coefficients, np.flatnonzero(is_number & ~is_coefficient)


def _compute_row_bounds(rows: Lexemes, row_ends: Indices, constants: Indices) -> tuple[Vector, Vector]:
    """`constants` holds the left limit of each interval row, and the constant terms of all rows."""
    is_limit = IS_RELATION[rows.kinds[constants + 1]] & (rows.kinds[constants + 2] != RIGHT_HAND_SIDE)
    is_limit &= np.isin(rows.kinds[constants - 1], [LABEL, RIGHT_HAND_SIDE])  # index -1 is the last row's end
    limits, terms = constants[is_limit], constants[~is_limit]
    rows.tokens[terms].reject_invalid(np.isinf(rows.values[terms]), 'The constant "{}" is infinite.')
    relations, rhs = rows.kinds[row_ends - 1], rows.values[row_ends]
    opposite = np.where(relations == LESS, -np.inf, np.inf)
    opposite[row_ends.searchsorted(limits)] = rows.values[limits]
    bounds = np.where(relations == LESS, opposite, rhs), np.where(relations == GREATER, opposite, rhs)
    shifts = np.bincount(row_ends.searchsorted(terms), rows.values[terms], len(row_ends))
    return convert_infinities(bounds[0]) - shifts, convert_infinities(bounds[1]) - shifts


def _compute_column_bounds(
    bounds: Lexemes, name_positions: Indices, columns: Indices, column_count: int
) -> tuple[Vector, Vector]:
    """A later bound replaces an earlier one. `free` keeps an upper bound, since CBC writes it after one."""
    kinds, values = np.pad(bounds.kinds, 2), np.pad(bounds.values, 2)
    before, after = kinds[name_positions + 1], kinds[name_positions + 3]
    left, right = values[name_positions], np.where(after == FREE, -np.inf, values[name_positions + 4])
    lower, upper = np.zeros(column_count), np.full(column_count, np.inf)
    for target, left_excluded, right_excluded in ((lower, GREATER, LESS), (upper, LESS, GREATER)):
        is_left = IS_RELATION[before] & (before != left_excluded)
        is_right = (IS_RELATION[after] & (after != right_excluded)) | ((after == FREE) & (target is lower))
        target[columns[is_left | is_right]] = np.where(is_left, left, right)[is_left | is_right]
    return lower, upper


def _parse_sos(lexemes: Lexemes, column_names: Tokens) -> tuple[Sos, ...]:
    """Parse sets of the form `[name:] S1|S2:: column:weight ...`."""
    if not lexemes:
        return ()
    _check_grammar(lexemes, rb"(?:%b)*+" % SOS_GRAMMAR, "the SOS section")
    column_indices = {name: index for index, name in enumerate(column_names.decode_words())}
    words, sets = lexemes.tokens.decode_words(), []
    for number, match in enumerate(re.finditer(SOS_GRAMMAR, lexemes.kinds.tobytes()), 1):
        start, end = match.span(2)
        if (level := words[start - 1].upper()) not in ("S1", "S2"):
            raise lexemes.tokens.make_error(start - 1, 'Expected S1 or S2, found "{}".')
        name = words[start - 2] if len(match[1]) == 2 else f"number {number}"
        members = zip(words[start:end:2], lexemes.values[start + 1 : end : 2].tolist(), strict=True)
        sets.append(build_sos(name, int(level[1]), members, column_indices))
    return tuple(sets)
