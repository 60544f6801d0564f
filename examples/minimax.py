"""The polynomial of degree 7 that is closest to exp on [-1, 1], in the worst case.

    python examples/minimax.py [PLOT]

Its error touches its largest size 9 times with alternating signs, which marks the best fit of that degree.
"""

import sys

import numpy as np
from matplotlib.figure import Figure
from sklearn.linear_model import LinearRegression

from formulations import ChebyshevRegression

x = np.linspace(-1, 1, 2001)
powers, y = x[:, None] ** np.arange(1, 8), np.exp(x)
minimax = ChebyshevRegression().fit(powers, y)
error = y - minimax.predict(powers)
squares_error = y - LinearRegression().fit(powers, y).predict(powers)
peaks = np.abs(error) > minimax.objective_ * (1 - 1e-7)

print(f"largest error: minimax {minimax.objective_:.4e}, least squares {np.abs(squares_error).max():.4e}")
print("signs at the peaks:", *np.where(error[peaks] > 0, "+", "-"))

figure = Figure(figsize=(8, 4), layout="constrained")
axes = figure.subplots()
axes.axhspan(-minimax.objective_, minimax.objective_, color="0.93")
axes.plot(x, error, color="#0072b2", label="minimax")
axes.plot(x[peaks], error[peaks], "o", color="#0072b2")
axes.plot(x, squares_error, "--", color="#d55e00", label="least squares")
axes.set(title="Error of a polynomial of degree 7 for exp(x)", xlabel="x", ylabel="exp(x) - p(x)")
axes.legend(loc="upper center", ncols=2)
path = sys.argv[1] if len(sys.argv) > 1 else "minimax.png"
figure.savefig(path, dpi=110)
print(f"The plot is in {path}")
