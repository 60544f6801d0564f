"""What four outliers do to LAD and to least squares (OLS), on scikit-learn's diabetes data.

    python examples/outliers.py [PLOT]

The study follows the LAD regression page of Gurobi OptiMods.
"""

import sys

import pandas as pd
from matplotlib.figure import Figure
from sklearn.datasets import load_diabetes
from sklearn.linear_model import LinearRegression
from sklearn.metrics import mean_absolute_error, mean_squared_error
from sklearn.model_selection import train_test_split

from formulations import LADRegression

diabetes = load_diabetes()
X_train, X_test, y_train, y_test = train_test_split(diabetes.data, diabetes.target, random_state=42)
y_outliers = y_train.copy()
y_outliers[[14, 78, 234, 123]] *= 5

fits = {
    (method, data): model().fit(X_train, y)
    for method, model in (("LAD", LADRegression), ("OLS", LinearRegression))
    for data, y in (("clean", y_train), ("outliers", y_outliers))
}
coefficients = pd.DataFrame({key: fit.coef_ for key, fit in fits.items()}, index=diabetes.feature_names)
metrics = {"test MAE": mean_absolute_error, "test MSE": mean_squared_error}
errors = pd.DataFrame(
    {key: [metric(y_test, fit.predict(X_test)) for metric in metrics.values()] for key, fit in fits.items()},
    index=list(metrics),
)
print(coefficients.round(1), errors.round(3), sep="\n\n")

figure = Figure(figsize=(10, 7), layout="constrained")
panels = figure.subplot_mosaic([["LAD", "OLS"], list(metrics)], height_ratios=[2, 1])
style = {"color": ["#0072b2", "#d55e00"], "rot": 0}
panels["OLS"].sharey(panels["LAD"])
for method in ("LAD", "OLS"):
    coefficients[method].plot.bar(ax=panels[method], title=f"{method} coefficients", width=0.8, **style)
    panels[method].axhline(0, color="0.3", linewidth=0.8)
panels["LAD"].set_ylim(1.1 * coefficients.min(axis=None), 1.1 * coefficients.max(axis=None))
for metric, digits in zip(metrics, (1, 0), strict=True):
    table = errors.loc[metric].unstack()
    axes = table.plot.bar(ax=panels[metric], title=metric, legend=False, **style)
    axes.margins(y=0.15)
    for bars in axes.containers:
        axes.bar_label(bars, fmt=f"%.{digits}f")
path = sys.argv[1] if len(sys.argv) > 1 else "outliers.png"
figure.savefig(path, dpi=110)
print(f"\nThe plot is in {path}")
