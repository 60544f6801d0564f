"""The rewrites that a recipe can name."""

from formulations.rewrites import (
    binarize,
    decompose,
    disaggregate,
    dual,
    lazy,
    multicommodity,
    pair,
    split,
    substitute,
    subtour,
    tighten,
)
from formulations.rewrites.protocol import Rewrite

REWRITES: dict[str, Rewrite] = {
    rewrite.name: rewrite
    for rewrite in (
        binarize.Binarize(),
        decompose.Decompose(),
        dual.Dual(),
        lazy.Lazy(),
        pair.Pair(),
        split.Split(),
        substitute.Substitute(),
        tighten.Tighten(),
        disaggregate.Disaggregate(),
        subtour.Subtour(),
        multicommodity.Multicommodity(),
    )
}
