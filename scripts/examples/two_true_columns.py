"""Two true columns among 45, with 50 rows, over 200 draws. Writes two_true_columns.png."""

import numpy as np
from matplotlib import pyplot

import fastenet as fe

rng, truth = np.random.default_rng(0), np.r_[3.0, 2.0, np.zeros(43)]
outcomes = {"least squares": [], "lasso, min": [], "lasso, 1se": []}
figure, axes = pyplot.subplots(1, 2, figsize=(11, 4.2), layout="constrained")
for draw in range(200):
    X = rng.standard_normal((50, 45))
    y = X @ truth + 1.5 * rng.standard_normal(50)
    cv = fe.cross_validate(X, y, lambda_min_ratio=0.01)
    for rows, model in zip(outcomes.values(), (fe.fit(X, y, 0), cv.model("min"), cv.model("1se"))):
        error = 1.5**2 + model.intercept**2 + np.sum((model.coef - truth) ** 2)
        kept = model.coef[:2].all()
        rows.append((error, error > 1.5**2 + truth @ truth, kept, kept and model.active.size == 2))
    if draw == 0:
        cv.path.plot(axes[0], labels=2).set_title("the first draw")
        cv.plot(axes[1]).set_title("its cross-validation")

names = "test error", "worse than a constant", "both kept", "only those"
means = np.array([np.mean(rows, axis=0) for rows in outcomes.values()])
print(fe.Table("Means over 200 draws", {"model": list(outcomes), **dict(zip(names, means.T))}))
figure.savefig("two_true_columns.png", dpi=80)
