"""`nested_cross_validate`: the error of the whole procedure, the choice of lambda included."""

import functools
from dataclasses import replace
from typing import Any, Literal, Unpack

import numpy as np
from numpy.typing import ArrayLike

from .._inputs.options import Options, choice, flag, integer, refuse, takes_options
from .._results.nested import NestedCrossValidation
from .._typing import Array
from .cross_validation import read_tuning
from .fold_scores import BASELINE, LAMBDAS, NULL, Scorer
from .folds import generator, make_folds
from .folds import inner_folds as make_inner_folds
from .metrics import Metric, UserMetric, choose_metric
from .nuisance import opened_with_family, with_own_family
from .search import choose

_INNER_FOLDS = 10
# Each outer fold scores the chosen fit twice, and the second score is then turned into the gain.
_CHOSEN, _GAIN = 2, 3


def _with_gain(metric: Metric) -> Metric:
    """As the gain is a score of its own, its standard error is that of paired differences."""

    def with_gain(function: Any, *arguments: Array) -> Array:
        scores = function(*arguments)
        scores[_GAIN] = (scores[_CHOSEN] - scores[BASELINE]) * (
            1 if metric.higher_is_better else -1
        )
        return scores

    by_row = metric.by_row and functools.partial(with_gain, metric.by_row)
    score = functools.partial(with_gain, metric.score)
    return metric._replace(score=score, by_row=by_row, gross=None)


@takes_options()
def nested_cross_validate(
    X: Any,
    y: ArrayLike,
    folds: Any = 10,
    *,
    inner_folds: int | None = None,
    rule: Literal["min", "1se"] = "min",
    metric: str | UserMetric = "deviance",
    gamma: ArrayLike | None = None,
    fold_groups: ArrayLike | None = None,
    repeats: int = 1,
    seed: int | np.random.Generator | None = 0,
    keep_predictions: bool = True,
    patience: int | None = None,
    **options: Unpack[Options],
) -> NestedCrossValidation:
    """Estimate how well the model from `cross_validate` will predict new rows.

    The best score of a cross-validation is too good, as it was picked for being the best. Here each
    outer fold repeats the whole choice on its training rows, and scores the result on the others.

    Parameters
    ----------
    inner_folds : int
        The number of folds that choose lambda within each outer fold. None is `folds`, but at most
        10. They keep together the rows that `fold_groups` or your own folds do.

    Returns
    -------
    NestedCrossValidation
        The score, and its gain over the unpenalized columns alone.

    Examples
    --------
    >>> import fastenet as fe
    >>> X, y = fe.datasets.simulate(family="binomial")
    >>> nested = fe.nested_cross_validate(X, y, 5, family="binomial", metric="auc")
    >>> round(nested.score, 1), nested.baseline
    (0.8, 0.5)
    """
    if gamma is None:
        refuse(
            options, ["refit"], "in nested_cross_validate without gamma; gamma=0 scores the refit"
        )
    request, tuning = read_tuning(X, y, options, metric, gamma, patience)
    rng, rule = generator(seed), choice(rule, "rule", ("min", "1se"))
    outer = make_folds(request, folds, fold_groups, repeats, rng)
    count = min(folds, _INNER_FOLDS) if np.isscalar(folds) else _INNER_FOLDS  # type: ignore[type-var]
    count = integer(count if inner_folds is None else inner_folds, "inner_folds", 2)
    keeps = flag(keep_predictions, "keep_predictions")
    with opened_with_family(request.on_rows(outer.in_final_fit), outer.clusters) as session:
        measure = choose_metric(session.request.outcomes, metric)
        scorer = Scorer(session.request, outer, [_with_gain(measure)], tuning.gammas, keeps)
        etas, models, curves = [], [], []
        for fold, train in enumerate(outer.train):
            own = with_own_family(session.within(session.request.on_rows(train)), outer.clusters)
            search = tuning.search(own, make_inner_folds(own.request, count, outer.clusters, rng))
            search = replace(search, observe=functools.partial(scorer.predictors, fold))
            best, g = choose(tuning.run(search))
            index = best.curves[g].index(rule)
            chosen = LAMBDAS.start + index
            etas.append([best.observed[g][:, [NULL, BASELINE, chosen, chosen]]])
            models.append(best.path[index])
            curves.append(best.curves[g])
        scores = [scorer.score(fold, eta, False) for fold, eta in enumerate(etas)]
        if scorer.independent_folds(scores) < 2:
            scores = [scorer.score(fold, eta, True) for fold, eta in enumerate(etas)]
        scorer.warn_of_unscored(scores)
        mean, se = (each[0, 0].tolist() for each in scorer.pool(scores))
        setup = session.setup_without_fit()
    predictions = None
    if keeps:
        predictions = scorer.predictions(scores, 0, setup)
        predictions = predictions.take(0, axis=-2 if setup.family.is_multiple else -1)
    return NestedCrossValidation(
        setup=setup,
        metric=measure.name,
        score=mean[_CHOSEN],
        se=se[_CHOSEN],
        baseline=mean[BASELINE],
        gain=mean[_GAIN],
        gain_se=se[_GAIN],
        fold_ids=outer.ids[0] if len(outer.ids) == 1 else outer.ids,
        fold_scores=np.array([each.scores[0, 0, _CHOSEN] for each in scores]),
        fold_baselines=np.array([each.scores[0, 0, BASELINE] for each in scores]),
        l1_ratios=np.array([curve.l1_ratio for curve in curves]),
        gammas=np.array([curve.gamma for curve in curves]),
        lambdas=np.array([model.lam for model in models]),
        n_active=np.array([model.active.size for model in models]),
        predictions=predictions,
    )
