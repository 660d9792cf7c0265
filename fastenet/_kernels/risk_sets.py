"""Sums over the risk sets of the Cox model.

Rows are ordered by stratum and falling time, and a block holds rows with one time. Every sum is
relative to its own risk set's total, so that no linear predictor is too large.
"""

from typing import NamedTuple

import numpy as np

from .._jit.compiler import kernel
from .._typing import Array


class Blocks(NamedTuple):
    order: Array
    starts: Array
    opens_stratum: Array
    event: Array
    weights: Array
    efron: bool


class RiskSets(NamedTuple):
    """By row: `share` of its block's risk set and `expected` events. By block: the rest.

    `decay` is the previous risk set's share of this one. With c running over Efron's fractions
    and q = 1 - c * (the events' share), `sums` holds the weighted sums of 1 / q, c / q, 1 / q^2,
    c / q^2 and c^2 / q^2.
    """

    share: Array
    expected: Array
    log_total: Array
    decay: Array
    sums: Array


@kernel
def evaluate(blocks: Blocks, eta: Array, out: RiskSets) -> float:
    """Fill `out`, and return minus the log partial likelihood."""
    loss, log_total, count = 0.0, -np.inf, blocks.starts.size - 1
    for t in range(count):
        rows = blocks.order[blocks.starts[t] : blocks.starts[t + 1]]
        previous = -np.inf if blocks.opens_stratum[t] else log_total
        top = previous
        for i in rows:
            top = max(top, eta[i])
        total = carried = np.exp(previous - top)
        for i in rows:
            out.share[i] = blocks.weights[i] * np.exp(eta[i] - top)
            total += out.share[i]
        log_total = top + np.log(total)
        out.log_total[t], out.decay[t] = log_total, carried / total
        events, weight, events_share = 0, 0.0, 0.0
        for i in rows:
            out.share[i] /= total
            if blocks.event[i]:
                events, weight = events + 1, weight + blocks.weights[i]
                events_share += out.share[i]
                loss += blocks.weights[i] * (log_total - eta[i])
        sums = out.sums[t]
        for k in range(events):
            c = k / events if blocks.efron else 0.0
            q, each = 1.0 - c * events_share, weight / events
            loss += each * np.log(q)
            terms = (1 / q, c / q, 1 / q**2, c / q**2, (c / q) ** 2)
            for m in range(5):
                sums[m] += each * terms[m]
    hazard = 0.0
    for t in range(count - 1, -1, -1):
        hazard += out.sums[t, 0]
        for i in blocks.order[blocks.starts[t] : blocks.starts[t + 1]]:
            out.expected[i] = out.share[i] * (hazard - blocks.event[i] * out.sums[t, 1])
        hazard *= out.decay[t]
    return loss


@kernel
def curve(blocks: Blocks, sets: RiskSets, vectors: Array, scratch: Array, out: Array) -> None:
    """out = the Hessian times each column of `vectors`, which has one row a data row."""
    count, width = blocks.starts.size - 1, vectors.shape[1]
    at_risk, failing, carried = scratch[0], scratch[1], scratch[0, count]
    for t in range(count):
        mean, failed, before = at_risk[t], failing[t], at_risk[t - 1]
        for v in range(width):
            mean[v] = sets.decay[t] * before[v]
        for i in blocks.order[blocks.starts[t] : blocks.starts[t + 1]]:
            row, share, failed_share = vectors[i], sets.share[i], blocks.event[i] * sets.share[i]
            for v in range(width):
                mean[v] += share * row[v]
                failed[v] += failed_share * row[v]
    for t in range(count - 1, -1, -1):
        mean, failed = at_risk[t], failing[t]
        plain, mixed, squared = sets.sums[t, 2], sets.sums[t, 3], sets.sums[t, 4]
        for v in range(width):
            carried[v] += plain * mean[v] - mixed * failed[v]
            failed[v] = mixed * mean[v] - squared * failed[v]
        for i in blocks.order[blocks.starts[t] : blocks.starts[t + 1]]:
            row, target, event = vectors[i], out[i], 1.0 * blocks.event[i]
            share, expected = sets.share[i], sets.expected[i]
            for v in range(width):
                target[v] = expected * row[v] - share * (carried[v] - event * failed[v])
        for v in range(width):
            carried[v] *= sets.decay[t]


@kernel
def concordance(blocks: Blocks, ranks: Array, tree: Array) -> tuple[float, float]:
    """The weight of the concordant pairs and of all comparable ones, by a Fenwick tree.

    A pair is comparable if one fails while the other is known to go on. `ranks` order the
    predictions and count from 1; a tie counts half. Within a block, events come last.
    """
    agreeing = comparable = later = 0.0
    entered = first = 0
    for t in range(blocks.starts.size - 1):
        if blocks.opens_stratum[t]:
            for place in range(first, entered):
                node = ranks[blocks.order[place]]
                while node < tree.size:
                    tree[node], node = 0.0, node + (node & -node)
            later, entered, first = 0.0, blocks.starts[t], blocks.starts[t]
        split, stop = blocks.starts[t], blocks.starts[t + 1]
        while split < stop and not blocks.event[blocks.order[split]]:
            split += 1
        for i in blocks.order[entered:split]:
            later, node = later + blocks.weights[i], ranks[i]
            while node < tree.size:
                tree[node], node = tree[node] + blocks.weights[i], node + (node & -node)
        entered = split
        for i in blocks.order[split:stop]:
            comparable += blocks.weights[i] * later
            for node in (ranks[i] - 1, ranks[i]):
                while node > 0:
                    agreeing += 0.5 * blocks.weights[i] * tree[node]
                    node -= node & -node
    return agreeing, comparable
