"""The problems that asv tracks, and that scripts/compare_peers.py times beside the peers."""

from typing import NamedTuple

import numpy as np

from . import problems

PEERS = "glmnet", "adelie", "scikit-learn", "celer", "skglm"
WIDE = 500, 20_000, "AR 0.5"


class Case(NamedTuple):
    source: str | tuple
    note: str = ""
    l1_ratio: float = 1.0
    family: str = "gaussian"
    peers: tuple = PEERS[:2]
    call: str = "path"
    group_size: int = 1
    options: tuple = ()
    thresh: float = 1e-7
    responses: int = 4
    has_ties: bool = False

    @property
    def needs_real_data(self):
        return isinstance(self.source, str)

    def data(self, folder=None, seed=0):
        """`source` names real data, or is (n, p, kind), where the kind may be a correlation."""
        if self.needs_real_data:
            return problems.real(folder, self.source, self.family)
        n, p, kind = self.source
        if kind == "factors":
            return problems.factors(n, seed)
        if kind == "genotypes":
            return problems.genotypes(n, p, seed)
        X, y = problems.synthetic(n, p, kind, self.family, seed, self.responses)
        return X, problems.with_ties(y) if self.has_ties else y

    def fit_options(self, p):
        groups = {"groups": np.arange(p) // self.group_size} if self.group_size > 1 else {}
        return {"l1_ratio": self.l1_ratio, "family": self.family, **groups, **dict(self.options)}

    def describe(self, shape):
        notes = [
            self.family != "gaussian" and self.family,
            0 < self.l1_ratio < 1 and f"l1_ratio {self.l1_ratio}",
            self.note,
        ]
        name = self.source if self.needs_real_data else self.source[2]
        return ", ".join(filter(None, [f"{name} {shape[0]:,} x {shape[1]:,}", *notes]))


def ar(n, p):
    return n, p, "AR 0.5"


def classes(source, count):
    """adelie has no multinomial whose classes are penalized apart."""
    return Case(source, f"{count} classes", family="multinomial", peers=PEERS[:1], responses=count)


def responses(source, count):
    return Case(source, f"{count} responses", family="multigaussian", responses=count)


def groups(source, size, **settings):
    return Case(source, f"groups of {size}", peers=PEERS[1:2], group_size=size, **settings)


SUITES = {
    "dense": [
        Case(source, l1_ratio=l1_ratio, peers=PEERS)
        for source, l1_ratio in [
            ("gasoline", 1),
            ("leukemia", 1),
            ("leukemia", 0.5),
            ("wheat", 1),
            ("mice", 1),
            ((500, 20_000, "equi 0.5"), 1),
            ((500, 20_000, "AR 0.9"), 0.5),
            (WIDE, 0.1),
            ((1000, 100_000, "AR 0.5"), 1),
            ((50_000, 500, "equi 0.5"), 1),
        ]
    ],
    "small": [
        Case(ar(100, 20), family="binomial"),
        Case(ar(500, 25), family="poisson"),
        Case(ar(250, 25), family="cox", has_ties=True),
        classes(ar(150, 10), 3),
        groups(ar(250, 50), 5),
        Case(ar(50, 3000), family="binomial"),
        Case(ar(50, 3000), "10-fold CV", family="binomial", call="cv"),
        Case(ar(600, 30), "10-fold CV", family="binomial", call="cv"),
        Case(ar(120, 5000), family="cox", has_ties=True),
    ],
    "tall": [
        Case(ar(100_000, 50), family="binomial"),
        Case(ar(6000, 800), family="binomial"),
        Case((200_000, 300, "factors"), family="poisson"),
        Case(ar(25_000, 60), family="cox", has_ties=True),
        classes(ar(5000, 120), 10),
    ],
    "crowded": [
        Case("packages"),
        Case("packages", "10-fold CV", call="cv"),
        Case("packages", l1_ratio=0.3),
        Case("packages", family="binomial"),
        classes("packages", 5),
        groups(WIDE, 5),
        groups(WIDE, 50),
        Case(WIDE, l1_ratio=0.01),
        groups(ar(500, 10_000), 10, family="binomial"),
        responses(ar(300, 4000), 20),
        classes(ar(200, 10_000), 12),
        Case(ar(2000, 2000)),
        Case((2500, 40_000, "genotypes")),
    ],
    "many": [classes(ar(3000, 25), 50), responses(ar(600, 80), 100)],
    "classes": [classes(ar(6000, 20), count) for count in (10, 100, 300)],
    "wide families": [
        *(Case(WIDE, family=family) for family in ("binomial", "poisson")),
        Case(WIDE, family="cox", peers=PEERS[1:2]),  # glmnet diverges on this draw
        classes(WIDE, 4),
        Case(WIDE, family="gamma", peers=PEERS[:1]),
        responses(WIDE, 4),
        *(Case(source, family="binomial") for source in ("leukemia", "mice")),
    ],
    "workflow": [
        Case(WIDE, "10-fold CV", call="cv"),
        Case(
            WIDE, "10-fold CV, one thread", peers=PEERS[:1], call="cv", options=(("n_threads", 1),)
        ),
        Case(WIDE, "refit", peers=PEERS[:1], call="refit", options=(("refit", True),)),
        Case(WIDE, "one small lambda", call="single"),
        Case(WIDE, "ridge", l1_ratio=0),
    ],
    "equal accuracy": [
        Case(
            "packages",
            "tol 1e-3, glmnet at thresh 1e-11",
            peers=PEERS[:1],
            options=(("tol", 1e-3),),
            thresh=1e-11,
        ),
        groups(WIDE, 5, thresh=1e-14)._replace(note="groups of 5, adelie at tol 1e-14"),
    ],
}
BREADTH = "small", "tall", "crowded", "many"
