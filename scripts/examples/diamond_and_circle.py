"""Why the lasso gives zeros and ridge does not. Writes diamond_and_circle.png."""

import numpy as np
from matplotlib import pyplot

import fastenet as fe

rng = np.random.default_rng(0)
X = rng.standard_normal((100, 2)) @ [[1, 0.4], [0, 1]]
X = (X - X.mean(axis=0)) / X.std(axis=0)
y = X @ [0.6, 2.0] + 0.5 * rng.standard_normal(100)
ols = fe.fit(X, y, lam=0).coef
models = {"lasso": fe.fit(X, y, budget=1), "ridge": fe.fit(X, y, lam=2, l1_ratio=0)}
print(fe.compare(models))


def excess_loss(coef):
    return np.sum((coef - ols) @ (X.T @ X) * (coef - ols), axis=-1)


grid = np.stack(np.meshgrid(np.linspace(-1.5, 2.5, 300), np.linspace(-1.3, 3.6, 300)), axis=-1)
figure, axes = pyplot.subplots(1, 2, figsize=(8, 4.6), layout="constrained")
for ax, (name, model), order in zip(axes, models.items(), (1, 2)):
    size, limit = np.linalg.norm(grid, order, axis=-1), np.linalg.norm(model.coef, order)
    ax.contourf(*grid.T.swapaxes(1, 2), size, [0, limit], colors="C0", alpha=0.3)
    ax.contour(
        *grid.T.swapaxes(1, 2),
        excess_loss(grid),
        excess_loss(model.coef) * np.array([0.1, 0.4, 1]),
        colors="C3",
    )
    ax.plot(*ols, "k+", label="least squares")
    ax.plot(*model.coef, "ko", label=name)
    ax.axhline(0, color="0.5", linewidth=0.5)
    ax.axvline(0, color="0.5", linewidth=0.5)
    ax.set(aspect="equal", xlabel="first coefficient", ylabel="second coefficient")
    ax.legend(loc="lower right")
figure.savefig("diamond_and_circle.png", dpi=80)
