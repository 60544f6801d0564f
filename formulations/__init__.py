"""Which equivalent formulation is fastest, on which solver, how sure is that, and why."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from formulations import chebyshev as chebyshev
    from formulations import lad as lad
    from formulations.api import benchmark as benchmark
    from formulations.api import tune as tune
    from formulations.core.problem import Problem as Problem
    from formulations.datasets.dataset import Dataset as Dataset
    from formulations.datasets.synthetic import synthetic as synthetic
    from formulations.diagnosis import diagnose as diagnose
    from formulations.errors import FormulationsError as FormulationsError
    from formulations.errors import InputError as InputError
    from formulations.errors import NoOptimumError as NoOptimumError
    from formulations.frontends.pyomo.expressions import dot as dot
    from formulations.regression import ChebyshevRegression as ChebyshevRegression
    from formulations.regression import LADRegression as LADRegression
    from formulations.regression import QuantileRegression as QuantileRegression
    from formulations.reports.display import Results as Results
    from formulations.runner.case import Case as Case
    from formulations.solving.api import solve as solve

# Names load on first use: Pyomo and scikit-learn together take seconds, and few callers need both.
_MODULES = {
    "Case": "runner.case",
    "ChebyshevRegression": "regression",
    "Dataset": "datasets.dataset",
    "FormulationsError": "errors",
    "InputError": "errors",
    "LADRegression": "regression",
    "NoOptimumError": "errors",
    "Problem": "core.problem",
    "QuantileRegression": "regression",
    "Results": "reports.display",
    "benchmark": "api",
    "diagnose": "diagnosis",
    "dot": "frontends.pyomo.expressions",
    "solve": "solving.api",
    "synthetic": "datasets.synthetic",
    "tune": "api",
}
__all__ = ["chebyshev", "lad", *_MODULES]


def __getattr__(name: str) -> Any:
    if name in _MODULES:
        return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)
    if name in __all__:
        return import_module(f"{__name__}.{name}")
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
