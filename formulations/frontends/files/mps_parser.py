"""Parse an MPS file, in free or fixed format."""

import re
from itertools import pairwise

import numpy as np
from scipy.sparse import csc_array

from formulations.core.program import LinearProgram, Mask, Sos, Vector
from formulations.frontends.files.model import FileModel, build_sos, convert_infinities, finalize_program
from formulations.frontends.files.mps_sections import (
    FIXED_NAME_FIELDS,
    Records,
    merge_fixed_fields,
    parse_values,
    read_sense,
    remove_comments,
    split_sections,
)
from formulations.frontends.files.tokens import Indices, ParseError, Tokens, parse_number

FREE, EQUAL, LESS, GREATER = range(4)
ROW_TYPES = ("n", "e", "l", "g")
# The types before FR need a value.
LO, LI, UP, UI, FX, FR, MI, PL, BV, SC, SI = range(11)
BOUND_TYPES = ("lo", "li", "up", "ui", "fx", "fr", "mi", "pl", "bv", "sc", "si")
# GLPK writes the objective's constant as its right-hand side. Every other writer negates it.
GLPK_HEADER = re.compile(rb"^\* Non-zeros: +\d+\s+\* Format: +(?:Fixed|Free) MPS", re.MULTILINE)


def parse_mps(text: bytes) -> FileModel:
    """Parse `text` as free MPS or, if that fails, as fixed MPS with spaces in its names."""
    tokens = remove_comments(Tokens.split_text(text))
    try:
        return _parse_tokens(tokens)
    except ParseError as free_error:
        try:
            return _parse_tokens(merge_fixed_fields(tokens))
        except ParseError as fixed_error:  # the format that parsed further is the file's
            raise max(free_error, fixed_error, key=lambda error: error.line_number) from None


def _parse_tokens(tokens: Tokens) -> FileModel:
    sections = split_sections(tokens)
    row_names, row_types, is_objective = _parse_rows(sections["rows"], sections["objname"].tokens)
    column_names, is_integer, matrix = _parse_columns(sections["columns"], row_names)
    rhs = np.nan_to_num(_parse_row_values(sections["rhs"], "RHS", row_names), posinf=np.inf, neginf=-np.inf)
    ranges = _parse_row_values(sections["ranges"], "RANGES", row_names)
    row_lower, row_upper = _compute_row_bounds(row_types, convert_infinities(rhs), convert_infinities(ranges))
    lower, upper, is_integer, is_binary = _parse_bounds(sections["bounds"], column_names, is_integer)

    preamble = tokens.text[: row_names.starts[0]] if row_names else b""
    maximize, is_negated = read_sense(sections["objsense"].tokens, preamble)
    sign = -1.0 if is_negated else 1.0
    constant = float(rhs[is_objective].sum()) * (1 if GLPK_HEADER.search(preamble) else -1)
    constraints = np.flatnonzero(row_types != FREE)
    program = LinearProgram(
        cost=sign * (is_objective @ matrix) + 0.0,
        matrix=matrix[constraints],
        row_lower=row_lower[constraints],
        row_upper=row_upper[constraints],
        col_lower=lower,
        col_upper=upper,
        integer=is_integer,
        offset=sign * constant + 0.0,
        maximize=maximize,
        sos=_parse_sos(sections["sos"], column_names),
    )
    program = finalize_program(program, is_binary, column_names)
    return FileModel(program, column_names, row_names[constraints], np.arange(len(constraints)))


def _parse_rows(records: Records, objective_name: Tokens) -> tuple[Tokens, Indices, Mask]:
    """Return the name and type of each row, and a mask of the objective: OBJNAME, or the first N row."""
    row_types = records.get_field(0).match_keywords(ROW_TYPES)
    records.reject_invalid(row_types < 0, 'Expected a row type (N, E, L or G), found "{}".')
    if (is_weighted := (row_types == FREE) & (records.field_counts == 6)).any():
        raise records.get_field(0).make_unsupported_error(int(is_weighted.argmax()), "multiple objectives")
    records.reject_invalid(records.field_counts != 2, "A record in ROWS must have a type and a name.")
    names = records.get_field(1)
    names.reject_invalid(names.index_words()[0] != np.arange(len(names)), 'Two rows have the same name "{}".')
    is_objective = row_types == FREE
    if not objective_name:
        return names, row_types, is_objective & (is_objective.cumsum() == 1)
    is_objective &= names.find_in(objective_name[:1]) == 0
    if not is_objective.any():
        raise objective_name.make_error(0, 'OBJNAME "{}" is not an N row.')
    return names, row_types, is_objective


def _parse_entries(records: Records, row_names: Tokens) -> tuple[Indices, Tokens, Indices, Vector]:
    """Parse records of an optional name and pairs of a row and a value.

    Return the number of pairs in each record, and the row token, row index and value of each pair.
    """
    pair_counts, has_name = records.field_counts >> 1, records.field_counts & 1
    records.reject_invalid(pair_counts == 0, 'Expected a row name and a value after "{}".')
    is_paired = np.ones(len(records.tokens), bool)
    is_paired[records.starts] = has_name == 0
    pairs = records.tokens[is_paired]
    row_tokens = pairs[::2]
    values = parse_values(pairs[1::2])
    rows = row_tokens.find_in(row_names)
    row_tokens.reject_invalid(rows < 0, 'Row "{}" is not defined in ROWS.')
    return pair_counts, row_tokens, rows, values


def _remove_markers(records: Records) -> tuple[Records, Mask]:
    """Return the other records of COLUMNS, and whether each lies between INTORG and INTEND."""
    quoted = np.flatnonzero(records.tokens.get_bytes()[:-1] == ord("'"))
    markers = quoted[records.tokens[quoted].match_keywords(["'marker'"]) == 0]
    if not len(markers):
        return records, np.zeros(len(records.starts), bool)
    type_tokens = records.tokens[markers + 1]
    marker_types = type_tokens.match_keywords(["'intend'", "'intorg'"])
    type_tokens.reject_invalid(marker_types < 0, "The marker {} is neither 'INTORG' nor 'INTEND'.")
    marker_records = records.starts.searchsorted(markers, side="right") - 1
    is_data = np.ones(len(records.starts), bool)
    is_data[marker_records] = False
    run_lengths = np.diff(marker_records, prepend=0, append=len(is_data))
    is_integer = np.append(False, marker_types == 1).repeat(run_lengths)
    return Records(records.tokens[is_data.repeat(records.field_counts)]), is_integer[is_data]


def _parse_columns(records: Records, row_names: Tokens) -> tuple[Tokens, Mask, csc_array]:
    """Return the name and integrality of each column, and the matrix of all rows, N rows included."""
    records, is_integer = _remove_markers(records)
    has_name = (records.field_counts & 1).astype(bool)
    for record in np.flatnonzero(~has_name).tolist():  # a blank name field continues the previous column
        index = records.starts[record]
        if record == 0 or records.tokens.get_indent(index) < FIXED_NAME_FIELDS[0][1]:
            raise records.tokens.make_error(index, 'Expected pairs of a row name and a value after "{}".')
    pair_counts, row_tokens, rows, values = _parse_entries(records, row_names)
    row_tokens.reject_invalid(np.isinf(values), 'The coefficient in row "{}" is infinite.')
    named_records = np.flatnonzero(has_name)
    names = records.tokens[records.starts[named_records]]
    codes, first_occurrences = names.index_words()
    names.reject_invalid(np.diff(codes, prepend=0) < 0, 'Two separate columns have the same name "{}".')
    first_records = named_records[first_occurrences]
    pointers = np.append(0, pair_counts.cumsum())[np.append(first_records, len(has_name))].astype(np.int32)
    shape = len(row_names), len(first_records)
    matrix = csc_array((values, rows, pointers), shape, copy=True)
    matrix.sum_duplicates()
    if matrix.nnz < len(values):
        positions = np.arange(shape[1]).repeat(np.diff(pointers)) * shape[0] + rows
        row_tokens.reject_invalid(_mark_repeats(positions), 'The column has two coefficients in row "{}".')
    return names[first_occurrences], is_integer[first_records], matrix


def _mark_repeats(keys: Indices) -> Mask:
    is_repeat = np.ones(len(keys), bool)
    is_repeat[np.unique(keys, return_index=True)[1]] = False
    return is_repeat


def _require_single_set(set_names: Tokens, section: str) -> None:
    if len(distinct := set_names[set_names.index_words()[1]]) > 1:
        listed = ", ".join(f'"{name}"' for name in distinct[:5].decode_words())
        message = f"{section} has {len(distinct)} sets ({listed}), and solvers disagree on which apply."
        raise distinct.make_error(1, f"{message} Keep one.")


def _parse_row_values(records: Records, section: str, row_names: Tokens) -> Vector:
    """Return the value that the RHS or RANGES section gives each row, or NaN."""
    _, row_tokens, rows, values = _parse_entries(records, row_names)
    _require_single_set(records.get_field(0)[records.field_counts & 1 == 1], section)
    row_tokens.reject_invalid(_mark_repeats(rows), f'Row "{{}}" has two values in {section}.')
    row_values = np.full(len(row_names), np.nan)
    row_values[rows] = values
    return row_values


def _compute_row_bounds(row_types: Indices, rhs: Vector, ranges: Vector) -> tuple[Vector, Vector]:
    is_equality = row_types == EQUAL
    widths = np.where(np.isnan(ranges), np.where(is_equality, 0.0, np.inf), np.abs(ranges))
    extends_down = (row_types == LESS) | (is_equality & (ranges < 0))
    origins = np.where(np.isinf(widths), 0.0, rhs)  # avoids inf - inf
    return np.where(extends_down, origins - widths, rhs), np.where(extends_down, rhs, origins + widths)


def _parse_bounds(records: Records, names: Tokens, is_marked: Mask) -> tuple[Vector, Vector, Mask, Mask]:
    """Return each column's lower bound, upper bound, integrality, and whether it is binary."""
    types, field_counts = records.get_field(0).match_keywords(BOUND_TYPES), records.field_counts
    records.reject_invalid(types < 0, '"{}" is not a bound type.')
    if (is_semi := types >= SC).any():
        raise records.get_field(0).make_unsupported_error(int(is_semi.argmax()), "semi-continuous variables")
    has_value = types < FR
    has_wrong_length = (field_counts < 2 + has_value) | (field_counts > 4)
    records.reject_invalid(has_wrong_length, "Wrong number of fields for {}.")
    has_set = field_counts > 2 + has_value
    columns = records.get_field(1 + has_set).find_in(names)
    # Three fields may also be a type, a column and a redundant value, as in "BV x 1".
    if len(unresolved := np.flatnonzero((columns < 0) & ~has_value & (field_counts == 3))):
        unresolved = unresolved[~np.isnan(records.tokens[records.starts[unresolved] + 2].parse_numbers())]
        has_set[unresolved] = False
        columns[unresolved] = records.get_field(1)[unresolved].find_in(names)
    column_tokens = records.get_field(1 + has_set)
    column_tokens.reject_invalid(columns < 0, 'Column "{}" is not defined in COLUMNS.')
    _require_single_set(records.get_field(1)[has_set], "BOUNDS")
    values = np.zeros(len(types))
    values[has_value] = parse_values(records.get_field(field_counts - 1)[has_value])

    def mark_columns(*bound_types: int) -> Mask:
        return np.bincount(columns[np.isin(types, bound_types)], minlength=len(names)) > 0

    def collect_bounds(side: str, infinity: float, *bound_types: int) -> Vector:
        selected = np.flatnonzero(np.isin(types, bound_types))
        given, bounds = np.where(has_value, values, infinity)[selected], np.full(len(names), np.nan)
        bounds[columns[selected]] = given
        is_overwritten = np.isfinite(given) & (bounds[columns[selected]] != given)
        message = f'Column "{{}}" has two different {side} bounds.'
        column_tokens[selected].reject_invalid(is_overwritten, message)
        return bounds

    lower = collect_bounds("lower", -np.inf, LO, LI, FX, FR, MI)
    upper = collect_bounds("upper", np.inf, UP, UI, FX, FR, PL)
    # As in CPLEX and Gurobi, a marked integer column without bounds is binary, and a negative upper bound
    # without a lower bound makes that minus infinity.
    is_binary = mark_columns(BV) | (is_marked & np.isnan(lower) & np.isnan(upper))
    lower = np.where(np.isnan(lower), np.where(upper < 0, -np.inf, 0.0), lower)
    return lower, np.where(np.isnan(upper), np.inf, upper), is_marked | mark_columns(LI, UI), is_binary


def _parse_sos(records: Records, column_names: Tokens) -> tuple[Sos, ...]:
    """Parse headers `S1|S2 [SOS] [name] [priority]`, each followed by members `[set] column weight`."""
    if not (tokens := records.tokens):
        return ()
    column_indices = {name: index for index, name in enumerate(column_names.decode_words())}
    words, header_indent = tokens.decode_words(), tokens.get_indent(0)
    sets: list[tuple[str, int, list[tuple[str, float]]]] = []
    members_by_set = {}
    for start, end in pairwise([*records.starts.tolist(), len(tokens)]):
        fields = words[start:end]
        if fields[0].upper() in ("S1", "S2") and tokens.get_indent(start) <= header_indent:
            labels = fields[2:] if fields[1:2] == ["SOS"] and fields[2:] else fields[1:]
            sets.append((labels[0] if labels else f"number {len(sets) + 1}", int(fields[0][1]), []))
            members_by_set[sets[-1][0]] = sets[-1][2]
            continue
        if np.isnan(parse_number(fields[-1])):  # column:weight
            fields[-1:] = fields[-1].rsplit(":", 1)
        if not sets or len(fields) not in (2, 3) or np.isnan(weight := parse_number(fields[-1])):
            raise tokens.make_error(start, 'Expected S1, S2, or a column and its weight, found "{}".')
        members = members_by_set.get(fields[0], sets[-1][2]) if len(fields) == 3 else sets[-1][2]
        members.append((fields[-2], weight))
    return tuple(build_sos(*entry, column_indices) for entry in sets if entry[2])
