"""The lasso against the elastic net, by kind of signal. Writes sparse_or_distributed.png."""

import numpy as np
from matplotlib import pyplot

import fastenet as fe

rng, RATIOS = np.random.default_rng(0), (1, 0.5, 0.1)
SIGNALS = {"sparse": np.arange(200) % 70 == 0, "distributed": np.arange(200) < 100}


def columns(n):
    """Twenty blocks of ten, correlated within a block."""
    return rng.standard_normal((n, 20)).repeat(10, axis=1) + rng.standard_normal((n, 200))


def test_errors(truth):
    X, new = columns(80), columns(2000)
    truth = truth / (new @ truth).std() * 2
    y = X @ truth + rng.standard_normal(80)
    fits = [fe.cross_validate(X, y, 5, l1_ratio=each, n_lambdas=40) for each in RATIOS]
    return [1 + np.mean((cv.predict(new) - new @ truth) ** 2) for cv in fits]


means = {
    name: np.mean([test_errors(truth) for _ in range(20)], axis=0)
    for name, truth in SIGNALS.items()
}
print(
    fe.Table(
        "Mean test error over 20 draws; the noise alone gives 1", {"l1_ratio": RATIOS, **means}
    )
)

figure, axes = pyplot.subplots(1, 3, figsize=(14, 4), layout="constrained")
for name, errors in means.items():
    axes[0].plot(RATIOS, errors, "o-", label=f"{name} signal")
axes[0].set(xlabel="l1_ratio", ylabel="test error")
axes[0].legend()
X = rng.standard_normal((80, 5))[:, [0, 0, 0, 1, 2, 3, 4]]
y = 3 * X[:, 0] - X[:, 3] + rng.standard_normal(80)
for ax, l1_ratio in zip(axes[1:], (1, 0.5)):
    path = fe.fit_path(X, y, l1_ratio=l1_ratio, lambda_min_ratio=0.01)
    path.plot(ax, labels=4).set_title(f"x0 = x1 = x2, l1_ratio {l1_ratio}")
figure.savefig("sparse_or_distributed.png", dpi=80)
