"""Exact LAD, quantile and Chebyshev regression."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from formulations.regression.estimators import ChebyshevRegression, LADRegression, QuantileRegression

__all__ = ["ChebyshevRegression", "LADRegression", "QuantileRegression"]


def __getattr__(name: str) -> Any:
    # Only the estimators need scikit-learn, which takes longer to import than most fits take to run.
    if name in __all__:
        return getattr(import_module(f"{__name__}.estimators"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
