"""Columns of text as factors: one 0/1 column for each level but the first, as R's treatment contrasts."""

import re
from dataclasses import dataclass
from unicodedata import normalize

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from formulations.datasets.delimited_file import DelimitedFile, normalize_name
from formulations.errors import InputError

# "None" is not among these, since it is more often a level. The last are a spreadsheet's errors.
MISSING_PATTERN = re.compile(r"n/?a|n\.a\.|<na>|nan|nat|null|\\n|[-–—.?]+|#n/a|#[a-z/0]+[!?]", re.IGNORECASE)
AMOUNT_PATTERN = re.compile(r"[-−(]?[$€£¥₹] ?-?[\d.,' ]+\)?|[-−+]?[\d.,' ]+[$€£¥₹%]")
INVALID_CHARACTER = re.compile(r"[\x00-\x1f\ufffd]")  # Control codes, and bytes that did not decode.
BOOLEAN_LEVELS = {"yes": "yes", "y": "yes", "true": "yes", "no": "no", "n": "no", "false": "no"}
MAX_LEVELS_PER_ROW = 0.75  # Above this, most rows have their own coefficient and are fitted exactly.
EXCLUDE_HINT = "leave it out with --features"


@dataclass(frozen=True, eq=False)
class Categorical:
    """A categorical column: its level names, the reference first, and each row's index into them."""

    levels: tuple[str, ...]
    codes: NDArray[np.intp]


def is_level(column: pd.Series) -> NDArray[np.bool_]:
    """Which cells hold text, other than a mark for a missing value."""
    texts = [cell for cell in column.unique() if isinstance(cell, str)]
    return column.isin([text for text in texts if not MISSING_PATTERN.fullmatch(text)]).to_numpy()


def encode_factor(source: DelimitedFile, column: pd.Series, j: int) -> Categorical:
    """The levels of `column`, which holds the rows to be fitted. Each has its commonest spelling."""
    codes, cells = pd.factorize(column)

    def make_error(k: np.intp, message: str) -> InputError:
        return source.make_cell_error(message, column.index[int(np.argmax(codes == k))], j)

    spellings = [normalize("NFC", " ".join(cell.split())) for cell in cells]
    for k in np.flatnonzero([bool(INVALID_CHARACTER.search(spelling)) for spelling in spellings]):
        raise make_error(k, "a character that is not text. Fix the cell, or save the file as CSV (UTF-8).")
    keys = [normalize_name(spelling) for spelling in spellings]
    if is_boolean := set(keys) <= set(BOOLEAN_LEVELS):
        keys = [BOOLEAN_LEVELS[key] for key in keys]
    if all(map(AMOUNT_PATTERN.fullmatch, keys)):
        advice = f"Write plain numbers, or {EXCLUDE_HINT}."
        raise source.make_number_error(column.index[0], j, advice)
    if (distinct := len(set(keys))) > max(2, MAX_LEVELS_PER_ROW * len(column)):
        message = f"{distinct:,} different texts in {len(column):,} rows, as with names or dates"
        advice = f"Write numbers, or {EXCLUDE_HINT}."
        raise source.make_error(f"{message}, are too many for a factor. {advice}", column=j)

    names: dict[str, str] = {}
    for k in np.argsort(-np.bincount(codes), kind="stable"):
        name, spelling = names.setdefault(keys[k], spellings[k]), spellings[k]
        if name != spelling and not is_boolean and (_is_case_sensitive(name) or _is_case_sensitive(spelling)):
            message = f'"{spelling}" and "{name}" could be one level or two.'
            raise make_error(k, f"{message} Spell them alike, or in different letters.")
    indices = {key: i for i, key in enumerate(sorted(names))}
    return Categorical(tuple(names[key] for key in indices), np.array([indices[key] for key in keys])[codes])


def _is_case_sensitive(text: str) -> bool:
    """North and NORTH are one word, but codes such as the genotypes Aa and AA differ."""
    return len(text) <= 2 or text not in (text.lower(), text.upper(), text.title(), text.capitalize())
