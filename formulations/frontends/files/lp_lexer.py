"""Split the text of an LP file into typed tokens.

Writers separate nearly all tokens with whitespace, and those are classified in bulk. Only compound words,
such as `3x+y<=4`, go through a regular expression.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray

from formulations.core.program import Mask, Vector
from formulations.frontends.files.tokens import Indices, Tokens, build_byte_mask

# A kind is one byte, so that a grammar is a regular expression over the kinds.
NAME, NUMBER, SIGNED_NAME, SIGNED_NUMBER, LABEL, COLON, SIGN = b"ncNCL:+"
LESS, GREATER, EQUAL, QUADRATIC, ARROW, INVALID = b"<>=[i?"
OPERATORS = {
    **dict.fromkeys(["<", "<=", "=<"], LESS),
    **dict.fromkeys([">", ">=", "=>"], GREATER),
    **dict.fromkeys(["=", "=="], EQUAL),
    **dict.fromkeys(["[", "^"], QUADRATIC),
    **dict.fromkeys(["->", "<->"], ARROW),
    **dict.fromkeys([":", "::"], COLON),
}
IS_OPERATOR_BYTE = build_byte_mask(b"+-<>=:*^")
IS_RELATION = build_byte_mask(bytes([LESS, GREATER, EQUAL]))
IS_SIGN_BYTE = build_byte_mask(b"+-")
IS_NUMBER_START = build_byte_mask(b"+-.0123456789")
IS_NAME_START = ~(IS_OPERATOR_BYTE | IS_NUMBER_START | build_byte_mask(b"[]("))

# An index in brackets or parentheses, nested up to three deep, may contain operators: flow(DE-gas,12:00).
INDEX_PATTERN = rb"[(\[](?:[^()\[\]]|[(\[](?:[^()\[\]]|[(\[][^()\[\]]*+[)\]])*+[)\]])*+[)\]]"
NAME_PATTERN = rb"(?:[^-+<>=:*^()\[\],\d]|\([\w,.]*\))(?:[^-+<>=:*^()\[\]]++|%b)*+" % INDEX_PATTERN
PIECE = re.compile(
    rb"(?P<number>(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?)|(?P<name>%b)|<?->|[<>=]+|::?|." % NAME_PATTERN
)
LEADING_LABEL = re.compile(rb"[^-+<>=:][^<>=:(\[]*(?=:)")
# Gurobi surrounds operators with whitespace, and writes names such as north-east unchanged.
GUROBI_HEADER = b"\\ LP format - for model browsing."
HEADER_BYTES = 1000


@dataclass(frozen=True, eq=False)
class Lexemes:
    """Tokens with their kinds. The value of a name or a sign is 1 or -1."""

    tokens: Tokens
    kinds: NDArray[np.uint8]
    values: Vector

    def __len__(self) -> int:
        return len(self.kinds)

    def __getitem__(self, selection: slice | Indices | Mask) -> Self:
        return type(self)(self.tokens[selection], self.kinds[selection], self.values[selection])

    def __add__(self, other: Self) -> Self:
        return self.join_parts([self, other])

    @classmethod
    def join_parts(cls, parts: Sequence[Self]) -> Self:
        tokens, kinds, values = zip(*((part.tokens, part.kinds, part.values) for part in parts), strict=True)
        return cls(Tokens.join_parts(tokens), np.concatenate(kinds), np.concatenate(values))


def tokenize_lp(text: bytes) -> Lexemes:
    """Return the tokens of `text`, with each sign merged into its operand and each colon into its label."""
    is_gurobi = GUROBI_HEADER in text[:HEADER_BYTES]
    parts: list[Lexemes] = []
    pending: list[Lexemes] = []
    for tokens in Tokens.split_blocks(text, comment_marker=b"\\"):
        lexemes = Lexemes.join_parts([*pending, _split_compound_words(_classify_words(tokens, is_gurobi))])
        # The last operand, with the signs and colons around it, may merge with tokens of the next block.
        is_operand = (lexemes.kinds != SIGN) & (lexemes.kinds != COLON)
        cuts = np.flatnonzero(is_operand[1:] & (lexemes.kinds[:-1] != SIGN)) + 1
        cut = int(cuts[-1]) if len(cuts) else 0
        parts.append(_merge_operators(lexemes[:cut]))
        pending = [lexemes[cut:]]
    return Lexemes.join_parts([*parts, *map(_merge_operators, pending)])


def _merge_operators(lexemes: Lexemes) -> Lexemes:
    """Merge each run of signs into its operand, and each colon into its label."""
    kinds, values, is_line_start = lexemes.kinds, lexemes.values, lexemes.tokens.is_line_start
    is_merged = (kinds == COLON) | (kinds == SIGN)
    if not is_merged.any():
        return lexemes
    labels = np.flatnonzero(kinds[1:] == COLON)
    kinds[labels[build_byte_mask(bytes([NAME, NUMBER]))[kinds[labels]]]] = LABEL
    if kinds[-1] == SIGN:
        kinds[-1], is_merged[-1] = INVALID, False
    signed_kinds = np.full(256, INVALID, np.uint8)
    signed_kinds[[NAME, NUMBER, SIGNED_NUMBER]] = SIGNED_NAME, SIGNED_NUMBER, SIGNED_NUMBER
    signed_kinds[QUADRATIC] = QUADRATIC
    signs = np.flatnonzero(kinds == SIGN)
    operands = np.flatnonzero((kinds[:-1] == SIGN) & (kinds[1:] != SIGN)) + 1
    run_starts = np.flatnonzero(np.diff(signs, prepend=-2) > 1)
    kinds[operands] = signed_kinds[kinds[operands]]
    values[operands] *= np.multiply.reduceat(values[signs], run_starts)
    is_line_start[operands] = is_line_start[signs[run_starts]]
    return lexemes[np.flatnonzero(~is_merged)]


def _classify_words(tokens: Tokens, is_gurobi: bool) -> Lexemes:
    """Find the kind and value of each word that is a single token. The others get the kind INVALID."""
    kinds, values = np.full(len(tokens), INVALID, np.uint8), np.ones(len(tokens))
    initials = tokens.get_bytes()
    has_colon = (tokens.get_bytes(tokens.lengths - 1) == ord(":")) & (initials != ord(":"))
    has_sign = IS_SIGN_BYTE.take(initials)
    is_sign = has_sign & (tokens.lengths == 1)
    kinds[is_sign], values[is_sign & (initials == ord("-"))] = SIGN, -1.0

    numbers = np.flatnonzero(IS_NUMBER_START.take(initials) & ~is_sign & ~has_colon)
    values[numbers] = parsed = tokens[numbers].parse_numbers()
    kinds[numbers] = np.where(has_sign[numbers], np.uint8(SIGNED_NUMBER), np.uint8(NUMBER))
    kinds[numbers[np.isnan(parsed)]] = INVALID

    names = np.flatnonzero(IS_NAME_START.take(initials) | (has_colon & ~has_sign))
    words = tokens[names]
    words = replace(words, lengths=words.lengths - has_colon[names])
    names = names[~_mark_compound_words(words, build_byte_mask(b":") if is_gurobi else IS_OPERATOR_BYTE)]
    kinds[names] = NAME
    labels = names[has_colon[names]]
    kinds[labels] = LABEL
    tokens.lengths[labels] -= 1

    others = np.flatnonzero(kinds == INVALID)
    matches = tokens[others].match_keywords(list(OPERATORS))
    kinds[others] = np.array([*OPERATORS.values(), INVALID], np.uint8)[matches]
    return Lexemes(tokens, kinds, values)


def _mark_compound_words(words: Tokens, is_operator: Mask) -> Mask:
    """Mark the words that contain an operator outside an index."""
    is_compound = np.zeros(len(words), bool)
    for indices, group in words.group_by_length():
        is_compound[indices[np.flatnonzero(is_operator.take(group.view(np.uint8))) // group.itemsize]] = True
    candidates = words[is_compound]
    codes, first_occurrences = candidates.index_words()
    distinct = candidates[first_occurrences].decode_words()
    is_name = [bool(re.fullmatch(NAME_PATTERN, word.encode())) for word in distinct]
    is_compound[is_compound.copy()] = ~np.array(is_name, bool)[codes]
    return is_compound


def _split_compound_words(lexemes: Lexemes) -> Lexemes:
    """Replace each word of the kind INVALID by its pieces."""
    is_compound = lexemes.kinds == INVALID
    if not is_compound.any():
        return lexemes
    words, pieces = lexemes.tokens[is_compound], []
    text = words.text
    for start, length, is_line_start in zip(
        words.starts.tolist(), words.lengths.tolist(), words.is_line_start.tolist(), strict=True
    ):
        position, end = start, start + length
        if is_line_start and (label := LEADING_LABEL.match(text, start, end)):  # it may be 1st or a-b
            pieces.append((start, label.end() - start, True, NAME, 1.0))
            position = label.end()
        for piece in PIECE.finditer(text, position, end):
            if piece["number"]:
                kind, value = NUMBER, float(piece[0])
            elif piece[0] in (b"+", b"-"):
                kind, value = SIGN, float(piece[0] + b"1")
            else:
                kind, value = NAME if piece["name"] else OPERATORS.get(piece[0].decode(), INVALID), 1.0
            is_first = is_line_start and piece.start() == start
            pieces.append((piece.start(), len(piece[0]), is_first, kind, value))
    starts, lengths, line_starts, kinds, values = zip(*pieces, strict=True)
    tokens = Tokens(text, np.array(starts, np.int32), np.array(lengths, np.int32), np.array(line_starts))
    combined = lexemes[~is_compound] + Lexemes(tokens, np.array(kinds, np.uint8), np.array(values))
    return combined[combined.tokens.starts.argsort(kind="stable")]
