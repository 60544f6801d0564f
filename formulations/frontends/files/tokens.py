"""Tokens as offsets into the text, with vectorised operations that create no Python object per token."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from formulations.core.program import Mask, Vector
from formulations.errors import ModelError, UnsupportedError

type Indices = NDArray[np.signedinteger]

# Small enough that the temporary arrays of a block stay in the processor's cache.
BLOCK_BYTES, BLOCK_TOKENS = 2**19, 2**16
# 2**64 divided by the golden ratio: Knuth's multiplicative hashing.
HASH_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)
MIN_SLOT_BITS = 12
MAX_QUOTED_LENGTH = 80


class ParseError(ModelError):
    """Malformed text on the line `line_number`."""

    line_number = 0


@dataclass(frozen=True, eq=False)
class Tokens:
    """Token i is `text[starts[i] : starts[i] + lengths[i]]`."""

    text: bytes
    starts: Indices
    lengths: Indices
    is_line_start: Mask

    @classmethod
    def split_text(cls, text: bytes, comment_marker: bytes = b"") -> Self:
        return cls.join_parts(list(cls.split_blocks(text, comment_marker)))

    @classmethod
    def split_blocks(cls, text: bytes, comment_marker: bytes) -> Iterator[Self]:
        """Yield the tokens of each block of lines. `comment_marker` hides the rest of a line."""
        data, offset = np.frombuffer(text, np.uint8), 0
        while offset < max(len(text), 1):
            end = text.find(b"\n", offset + BLOCK_BYTES) + 1 or len(text)
            block = data[offset:end]
            if comment_marker and text.find(comment_marker, offset, end) >= 0:
                pattern = re.escape(comment_marker) + b".*"
                blanked = re.sub(pattern, lambda comment: b" " * len(comment[0]), text[offset:end])
                block = np.frombuffer(blanked, np.uint8)
            is_visible = np.zeros(len(block) + 2, bool)
            np.greater(block, ord(" "), out=is_visible[1:-1])
            starts, ends = np.flatnonzero(is_visible[1:] != is_visible[:-1]).astype(np.int32).reshape(-1, 2).T
            is_line_start = np.zeros(len(starts) + 1, bool)
            is_line_start[0] = True
            is_line_start[starts.searchsorted(np.flatnonzero(block == ord("\n")).astype(np.int32))] = True
            yield cls(text, starts + offset, ends - starts, is_line_start[:-1])
            offset = max(end, 1)

    def __len__(self) -> int:
        return len(self.starts)

    def __getitem__(self, selection: slice | Indices | Mask) -> Self:
        starts, lengths = self.starts[selection], self.lengths[selection]
        return type(self)(self.text, starts, lengths, self.is_line_start[selection])

    def __add__(self, other: Self) -> Self:
        return self.join_parts([self, other])

    @classmethod
    def join_parts(cls, parts: Sequence[Self]) -> Self:
        return cls(
            parts[0].text,
            np.concatenate([part.starts for part in parts]),
            np.concatenate([part.lengths for part in parts]),
            np.concatenate([part.is_line_start for part in parts]),
        )

    def get_bytes(self, offsets: Indices | None = None) -> NDArray[np.uint8]:
        """Return the first byte of each token, or the byte at `offsets` from its start."""
        return np.frombuffer(self.text, np.uint8)[self.starts if offsets is None else self.starts + offsets]

    def get_word(self, index: int) -> str:
        return self.text[self.starts[index] : self.starts[index] + self.lengths[index]].decode()

    def decode_words(self) -> list[str]:
        spans = zip(self.starts.tolist(), (self.starts + self.lengths).tolist(), strict=True)
        return [self.text[start:end].decode() for start, end in spans]

    def get_indent(self, index: int) -> int:
        """Return the number of bytes between the start of its line and token `index`."""
        start = int(self.starts[index])
        return start - self.text.rfind(b"\n", 0, start) - 1

    def iterate_blocks(self) -> Iterator[slice]:
        return (slice(start, start + BLOCK_TOKENS) for start in range(0, len(self), BLOCK_TOKENS))

    def group_by_length(self) -> Iterator[tuple[Indices, NDArray[np.bytes_]]]:
        """Yield the indices of the tokens of each length, and those tokens as a fixed-width array."""
        for length in np.flatnonzero(np.bincount(self.lengths)).tolist():
            indices = np.flatnonzero(self.lengths == length)
            windows = np.ndarray(len(self.text) - length + 1, f"S{length}", self.text, strides=(1,))
            yield indices, windows[self.starts[indices]]

    def match_keywords(self, keywords: Sequence[str]) -> Indices:
        """Return each token's index in the lower-case `keywords`, ignoring its case, or -1."""
        matches = np.full(len(self), -1, np.int8)
        initials = "".join(keyword[0] + keyword[0].upper() for keyword in keywords).encode()
        candidates = np.flatnonzero(build_byte_mask(initials)[self.get_bytes()])
        for indices, words in self[candidates].group_by_length():
            lowered = np.frombuffer(words.tobytes().lower(), words.dtype)
            for keyword_index, keyword in enumerate(keywords):
                if len(keyword) == words.itemsize:
                    matches[candidates[indices[lowered == keyword.encode()]]] = keyword_index
        return matches

    def parse_numbers(self) -> Vector:
        """Return the value of each token, or NaN if it is not a number."""
        values = np.empty(len(self))
        for block in self.iterate_blocks():
            for indices, words in self[block].group_by_length():
                values[block][indices] = _parse_words(words)
        return values

    def index_words(self) -> tuple[Indices, Indices]:
        """Return a code for each token, in order of appearance, and the first token index of each code."""
        first_occurrences = np.empty(len(self), np.int32)
        for indices, words in self.group_by_length():
            first_occurrences[indices] = indices[_find_first_occurrences(words)]
        is_first = first_occurrences == np.arange(len(self), dtype=np.int32)
        return (np.cumsum(is_first, dtype=np.int32) - 1)[first_occurrences], np.flatnonzero(is_first)

    def find_in(self, names: Self) -> Indices:
        """Return each token's index in the distinct `names`, or -1."""
        codes = (names + self).index_words()[0][len(names) :]
        return np.where(codes < len(names), codes, -1)

    def get_line_number(self, index: int) -> int:
        return self.text.count(b"\n", 0, self.starts[index]) + 1

    def make_error(self, index: int, message: str) -> ParseError:
        """Return an error for the line of token `index`. The token replaces `{}` in `message`."""
        line_number = self.get_line_number(index)
        word = self.get_word(index)[:MAX_QUOTED_LENGTH]
        error = ParseError(f"Line {line_number}: {message.replace('{}', word)}")
        error.line_number = line_number
        return error

    def make_unsupported_error(self, index: int, construct: str) -> UnsupportedError:
        return UnsupportedError(f"Line {self.get_line_number(index)}: {construct} are not supported.")

    def reject_invalid(self, is_invalid: Mask, message: str) -> None:
        """Raise the error of `make_error` for the first token where `is_invalid` holds."""
        if is_invalid.any():
            raise self.make_error(int(is_invalid.argmax()), message)


def build_byte_mask(characters: bytes) -> Mask:
    """Return a lookup table that is true at the byte values in `characters`."""
    mask = np.zeros(256, bool)
    mask[list(characters)] = True
    return mask


def parse_number(word: bytes | str) -> float:
    """Return the value of `word`, or NaN if it is not a number."""
    try:
        return float(word)
    except ValueError:
        return np.nan


def _parse_words(words: NDArray[np.bytes_]) -> Vector:
    try:
        values = words.astype(float)
    except ValueError:
        values = np.array([parse_number(word) for word in words.tolist()])
    # Python's float() accepts 1_000, which no model file means as a number.
    values[np.flatnonzero(words.view(np.uint8) == ord("_")) // words.itemsize] = np.nan
    return values


def _find_first_occurrences(words: NDArray[np.bytes_]) -> Indices:
    """Return, for each word, the index of the first equal word.

    Each round stores the lowest index in each slot of a hash table, and resolves the words that equal
    the word in their slot. Those that collided are hashed again, so the result never depends on the hash.
    """
    width = -(-words.itemsize // 8)
    keys = words.astype(f"S{8 * width}", copy=False).view(np.uint64).reshape(-1, width)
    first_occurrences = np.empty(len(words), np.int32)
    multipliers = np.full(width, HASH_MULTIPLIER).cumprod()
    pending = np.arange(len(words), dtype=np.int32)
    while count := len(pending):
        # Names repeat, so a table with fewer slots than words has few collisions and fits the cache better.
        slot_bits, collided = max(count.bit_length() - 2, MIN_SLOT_BITS), []
        table = np.full(2**slot_bits, len(words), np.int32)
        for start in range(0, count, BLOCK_TOKENS):
            indices = pending[start : start + BLOCK_TOKENS]
            block = keys.take(indices, axis=0)
            slots = ((block ^ (block >> 32)) @ multipliers >> (64 - slot_bits)).view(np.int64)
            np.minimum.at(table, slots, indices)
            first_occurrences[indices] = candidates = table.take(slots)
            collided.append(indices[(block != keys.take(candidates, axis=0)).any(axis=1)])
        pending, multipliers = np.concatenate(collided), multipliers * HASH_MULTIPLIER
    return first_occurrences
