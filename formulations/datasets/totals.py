"""Recognise the row of totals or averages that a spreadsheet often ends in."""

import re

import numpy as np
import pandas as pd
from numpy.typing import NDArray

TOTAL_PATTERN = re.compile(r"((grand|sub) ?)?(totals?|totale|sum|summe|gesamt):?", re.IGNORECASE)
MEAN_PATTERN = re.compile(r"(mean|average):?", re.IGNORECASE)
SUM_TOLERANCE = 1e-4  # Relative: a sum may have been rounded for display.
MAX_COINCIDENTAL_ROWS = 5  # So few can add up by coincidence: 0, 1, 2, 3.


def has_summary_row(frame: pd.DataFrame, values: NDArray[np.float64]) -> bool:
    """Whether the last row sums up those above. `values` holds the frame's numbers, the target last.

    A label is not sufficient, since "average" is also a rating and "total" a kind of loss.
    """
    above, last = values[:-1], values[-1]
    with np.errstate(all="ignore"):
        present = np.isfinite(above)
        sums = above.sum(axis=0, where=present)
        means = sums / present.sum(axis=0)
        for j, label in enumerate(map(str, frame.iloc[-1])):
            if not (TOTAL_PATTERN.fullmatch(label) or MEAN_PATTERN.fullmatch(label)):
                continue
            is_new = not frame.iloc[:-1, j].astype(str).str.casefold().eq(label.casefold()).any()
            if TOTAL_PATTERN.fullmatch(label):
                subtotals = np.nancumsum(above[::-1, -1])[1:]
                if is_new or np.isclose(subtotals, last[-1], SUM_TOLERANCE, 0).any():
                    return True
            elif is_new and np.mean(list(map(_rounds_to, means, last, strict=True))) > 0.5:
                return True
        is_sum = bool(sums.all()) and np.allclose(last, sums, SUM_TOLERANCE, 0)
        return is_sum and len(values) > MAX_COINCIDENTAL_ROWS


def _rounds_to(exact: float, shown: float) -> bool:
    decimals = len(np.format_float_positional(shown).partition(".")[2])
    return bool(np.isclose(shown, exact, SUM_TOLERANCE, 0.5 * 10.0**-decimals))
