"""Each family's loss and its gradient in eta, written a second time."""

from collections.abc import Callable

import numpy as np
import scipy

from .._families.protocol import Family
from .._families.registry import BUILT_IN
from .._typing import Array

Loss = Callable[[Array], tuple[float, Array]]


def _by_row(family: Family, y: Array, eta: Array) -> tuple[Array, Array]:
    if BUILT_IN.get(family.name) is not type(family):
        return family.loss(y, eta), family.gradient(y, eta)
    if family.is_quadratic:
        return (y - eta) ** 2 / 2, eta - y
    if family.name == "binomial":
        return np.logaddexp(0, eta) - y * eta, scipy.special.expit(eta) - y
    if family.name == "multinomial":
        return y * (scipy.special.logsumexp(eta, axis=0) - eta), scipy.special.softmax(
            eta, axis=0
        ) - y
    if family.name == "huber":
        delta = vars(family)["delta"]
        return scipy.special.huber(delta, y - eta), np.clip(eta - y, -delta, delta)
    if family.name == "negativebinomial":
        theta, log_gamma = vars(family)["theta"], scipy.special.gammaln
        ways = log_gamma(y + theta) - log_gamma(theta) - log_gamma(y + 1)
        logit = eta - np.log(theta)
        loss = theta * np.logaddexp(0, logit) + y * np.logaddexp(0, -logit) - ways
        return loss, (y + theta) * scipy.special.expit(logit) - y
    eta = np.clip(eta, -300, 300)  # L-BFGS-B may try a wild step
    if family.name == "poisson":
        return np.exp(eta) - y * eta, np.exp(eta) - y
    power = vars(family)["power"]
    up, down = np.exp((2 - power) * eta), y * np.exp((1 - power) * eta)
    rising = up / (2 - power) if power < 2 else eta
    falling = down / (1 - power) if power > 1 else y * eta
    return rising - falling, up - down


def _stratum(
    time: Array, event: Array, weights: Array, eta: Array, efron: bool
) -> tuple[float, Array]:
    """One term for each event, in logarithms throughout."""
    _, tie = np.unique(time, return_inverse=True)
    count, log_risk = tie.max() + 1, eta + np.log(weights)
    at_time, failing = np.full((2, count), -np.inf)
    np.logaddexp.at(at_time, tie, log_risk)
    np.logaddexp.at(failing, tie[event], log_risk[event])
    at_risk = np.logaddexp.accumulate(at_time[::-1])[::-1]
    deaths, t = np.bincount(tie[event], minlength=count), np.sort(tie[event])
    share = np.bincount(tie, weights * event)[t] / deaths[t]
    fraction = (np.arange(t.size) - np.searchsorted(t, t)) / deaths[t] * efron
    left = 1 - fraction * np.exp(failing[t] - at_risk[t])
    with np.errstate(divide="ignore"):
        hazard = np.logaddexp.accumulate(np.log(np.bincount(t, share / left, count)) - at_risk)
    spared = np.bincount(t, share * fraction / left, count)[tie] * np.exp(log_risk - at_risk[tie])
    value = share @ (at_risk[t] + np.log(left)) - (weights * event) @ eta
    return value, np.exp(log_risk + hazard[tie]) - event * (weights + spared)


def _stratum_with_starts(y: Array, weights: Array, eta: Array, efron: bool) -> tuple[float, Array]:
    """One event time after another, at a cost of all rows for each."""
    (stop, event, _, start), value = y, -(weights * y[1]) @ eta
    gradient = -weights * event
    for time in np.unique(stop[event > 0]):
        rows = np.flatnonzero((start < time) & (time <= stop))
        fails, top = (stop[rows] == time) & (event[rows] > 0), eta[rows].max()
        risk, count = weights[rows] * np.exp(eta[rows] - top), fails.sum()
        fractions, each = np.arange(count) / count * efron, weights[rows][fails].mean()
        totals = risk.sum() - fractions * risk[fails].sum()
        value += each * (np.log(totals) + top).sum()
        gradient[rows] += each * risk * ((1 / totals).sum() - fails * (fractions / totals).sum())
    return value, gradient


def make_loss(family: Family, y: Array, weights: Array) -> Loss:
    """All weights must be positive."""

    def by_row(eta: Array) -> tuple[float, Array]:
        value, gradient = _by_row(family, y, eta)
        return float((value @ weights).sum()), gradient * weights

    def partial_likelihood(eta: Array) -> tuple[float, Array]:
        total, gradient = 0.0, np.zeros(eta.shape)
        for code in np.unique(y[2]):
            rows, efron = y[2] == code, vars(family)["ties"] == "efron"
            own = weights[rows], eta[0, rows], efron
            if len(y) > 3:
                value, gradient[0, rows] = _stratum_with_starts(y[:, rows], *own)
            else:
                value, gradient[0, rows] = _stratum(y[0, rows], y[1, rows] > 0, *own)
            total += value
        return total, gradient

    return partial_likelihood if family.is_survival else by_row
