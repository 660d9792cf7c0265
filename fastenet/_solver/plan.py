"""Every choice of route, each with its threshold and its reason. All routes are certified."""

import math
from typing import NamedTuple

import numpy as np

from .._design.protocol import Design
from .._families.loss import Loss
from .._kernels.cholesky import Factor
from .._penalties.protocol import Penalty
from .._typing import Array
from .forecast.lane_models import CoupledLaneModel, LaneModel, WeightedLaneModel
from .inner.class_grams import ClassGramModel
from .inner.coupled import CoupledModel
from .inner.covariance import CovarianceModel, GramModel, SharedCovarianceModel
from .inner.descent import Acceleration, Descent
from .inner.gram import Gram
from .inner.group_newton import MomentumWithNewton
from .inner.least_squares import LeastSquares, WholeGramLeastSquares
from .inner.momentum import Momentum
from .inner.newton import NewtonSteps
from .inner.proximal_newton import ProximalNewton
from .inner.quadratic_model import QuadraticModel
from .inner.residual import ResidualModel
from .inner.single_precision import SinglePrecisionModel
from .inner.solver import WorkingSetSolver
from .points import Point
from .problem import Problem, Specification

# The whole Gram matrix, against screening.
TINY_GRAM = 1e6  # multiplications: some microseconds, which screening could not beat
DEEP_PATH = 0.02  # last lambda over first: from here on, most columns of a tall X enter
NARROW_ROW = 32  # the cost of a row of X, in dense entries, over all responses
LONG_GRID = 10  # given lambdas: a grid this long is assumed to be a deep path

# A Gram matrix of the working set, against residual updates.
ALWAYS_GRAM = 600  # slots: the matrix stays in cache
ALWAYS_CLASS_PAIRS = 300  # slots, where a Gram matrix for each class is the alternative
GRAM_BYTES = 24  # an entry: the matrix, its factor, and the old ones while they grow
LARGER_GRAM = 2  # slots for each entry of a column, where Newton steps or float32 repay them
EXACT_CLASSES = 10  # slots a column: past this, a Gram matrix for each class beats one for all
LEAST_ROUGH_STEPS = 25  # at one lambda, before a rough Hessian gives way to the exact one
EXACT_HESSIAN_SHARE = 0.03  # of its multiplications: it is formed in tiles, and serves many steps
FAR_FROM_ZERO = 10.0  # deviations, for the mean of a column that is not centred
LASSO_SLOTS, ELASTIC_NET_SLOTS = 1.25, 2.0  # for each row of X: where a working set usually ends
MOST_EXPECTED_SLOTS = 2500  # for which room is set aside at once

# The way down to a far lambda.
LONGEST_JUMP = 0.7  # of lambda: past this, the strong rule keeps too much
LOCAL_JUMP = 0.93  # the same, where the path must lead from one local optimum to the next
TALL = 4  # rows a column: such a fit is well conditioned but costly to read, so it jumps farther
TALL_JUMPS = 3  # steps of LONGEST_JUMP that one step of a tall fit covers
FEW_COLUMNS = 32  # up to so many, squared error is solved directly, without intermediate lambdas
LEAST_EVICTION = 64  # slots: a smaller working set costs too little to be worth trimming
EVICTION_SHARE = 0.25  # slots for each entry of a column: below it, sweeps cost less than a scan

# Sweeps at many lambdas at once, on a sparse X.
CROWDED_SWEEPS = 8  # at one lambda: with fewer, the extra passes would cost more than they save
LEAST_FORECAST = 8  # lambdas that are left: half a vector's lanes
LONG_SWEEP = 3  # dense entries a row: a shorter sweep costs less than the passes over the rows
LANE_BYTES, LANE_ROW_BYTES = 230, 1400  # in each response, for a column and for a row

# Ridge by L-BFGS, against Newton steps on a Gram matrix.
QUASI_NEWTON_SLOTS = 300  # with fewer, a Gram matrix costs only a few dozen passes over X
QUASI_NEWTON_ENTRIES = 2e6  # of X, over all responses: a shorter pass is mostly Python
QUASI_NEWTON_LAMBDAS = 20  # along a finer grid, one Gram matrix serves many lambdas
STEPS_PER_SLOT = 0.2  # at one lambda: about what Newton's method would have cost

# The memory budget.
RESPONSE_ROW_BYTES, RESPONSE_COLUMN_BYTES = 160, 120  # of working arrays, in each response
SOLVER_VARIABLE_BYTES = 300
UNCOUNTED_BYTES = 2**25  # up to this size, those arrays are allowed under any budget

WORTH_HELPERS = 2e5  # entries of X: below this, no loop is long enough to share between threads
LARGEST_FACTORIZATION = 4000  # rows: a dense one takes seconds, during which Ctrl-C must wait
RIDGE_ROWS = 10  # rows for each entry of a column: on a sparser X, sweeps beat the n x n system
FACTORIZATION_BYTES = 40  # an entry, with LAPACK's copies


class Route(NamedTuple):
    whole_gram: bool
    screens: bool  # False where every column is active anyway
    longest_jump: float
    walk_step: float
    evicts_above: int


def gram_limit(design: Design) -> int:
    """The most rows of a Gram matrix that the memory budget allows."""
    return math.isqrt(int(design.runtime.memory_budget / GRAM_BYTES))


def response_bytes(shape: tuple[int, int], spec: Specification) -> float:
    """The working arrays of several responses, which unlike those of one can far outgrow X."""
    row_bytes = RESPONSE_ROW_BYTES / (2 if spec.family.is_quadratic else 1)
    size = spec.n_responses * (row_bytes * shape[0] + RESPONSE_COLUMN_BYTES * shape[1])
    return size if spec.n_responses > 1 and size > UNCOUNTED_BYTES else 0.0


def _spare_bytes(problem: Problem) -> float:
    taken = response_bytes(problem.design.shape, problem.spec)
    return max(problem.design.runtime.memory_budget - taken, 0.0)


def solver_bytes(solver: WorkingSetSolver) -> float:
    """About what a solver holds between lambdas."""
    rows = solver.model.gram.size if isinstance(solver.model, GramModel) else 0
    return SOLVER_VARIABLE_BYTES * solver.work.coef.size + GRAM_BYTES * rows**2


def path_seconds(design: Design) -> float:
    """Its order of magnitude. Small problems spend it in Python, where threads only take turns."""
    return 1e-9 * design.entries_per_column * design.shape[1]


def assumed_depth(count: int, last: float) -> float:
    """The last lambda over the first, for a given grid, before the first is known."""
    return 0.0 if count >= LONG_GRID or not last else 1.0


def wants_whole_gram(design: Design, spec: Specification, depth: float) -> bool:
    """Whether most columns will enter, or are too few to be worth screening."""
    n, p = design.entries_per_column, design.shape[1]
    if design.absent_columns().size:
        return False
    if spec.family.is_quadratic:
        is_cheap = n * p * p <= TINY_GRAM or (p <= n and depth <= DEEP_PATH)
        return is_cheap and p <= gram_limit(design)
    # Other losses form it again and again, so it must cost no more than a few passes over X.
    slots, row_cost = p * spec.n_responses, n * p * spec.n_responses / design.shape[0]
    is_cheap = row_cost <= NARROW_ROW and TALL * p < n
    return is_cheap and slots <= min(ALWAYS_GRAM, gram_limit(design))


def choose_route(problem: Problem, depth: float) -> Route:
    """`depth` is the last lambda as a share of the first."""
    spec, design = problem.spec, problem.design
    if design.entries_per_column * problem.p > WORTH_HELPERS:
        design.runtime.enlist()
    if is_tall(problem) and depth <= DEEP_PATH and not spec.family.is_quadratic:
        design.expect(np.arange(problem.p))
    is_direct = problem.p <= min(FEW_COLUMNS, problem.n) and _takes_exact_steps(problem)
    whole_gram = wants_whole_gram(design, spec, depth)
    # With few columns and many rows, Newton's method needs no more steps from afar.
    is_direct |= whole_gram and not spec.family.is_quadratic and spec.takes_newton_steps
    route = Route(
        whole_gram=whole_gram,
        screens=spec.l1_ratio > 0 and spec.screen,
        longest_jump=0.0 if is_direct else LONGEST_JUMP,
        walk_step=LONGEST_JUMP ** (TALL_JUMPS if is_tall(problem) else 1),
        evicts_above=int(max(LEAST_EVICTION, EVICTION_SHARE * design.entries_per_column)),
    )
    if not problem.penalty.is_convex:
        return route._replace(longest_jump=LOCAL_JUMP, walk_step=LOCAL_JUMP)
    return route


def is_tall(problem: Problem) -> bool:
    return problem.design.entries_per_column > TALL * problem.p


def _takes_exact_steps(problem: Problem) -> bool:
    spec = problem.spec
    return spec.family.is_quadratic and problem.penalty.is_separable and spec.takes_newton_steps


def is_wide_ridge(problem: Problem) -> bool:
    """Whether to solve in the row space, which has only n dimensions."""
    penalty, n, design = problem.penalty, problem.n, problem.design
    return bool(
        problem.spec.l1_ratio == 0
        and problem.spec.takes_newton_steps
        and not (penalty.is_bounded or penalty.forced.any())
        and n < problem.usable.sum()
        and n <= min(LARGEST_FACTORIZATION, RIDGE_ROWS * design.entries_per_column)
        and FACTORIZATION_BYTES * n * n <= design.runtime.memory_budget
    )


def suits_quasi_newton(problem: Problem, lambdas: Array) -> bool:
    """Whether this is a large dense ridge problem whose Hessian changes from step to step."""
    spec, penalty, design = problem.spec, problem.penalty, problem.design
    if spec.l1_ratio or problem.has_fixed_hessian or design.is_sparse or design.held is not None:
        return False
    slots = int(problem.usable.sum()) * problem.n_responses
    is_smooth = penalty.is_separable and not (penalty.is_bounded or penalty.forced.any())
    is_large = slots >= QUASI_NEWTON_SLOTS and slots * problem.n >= QUASI_NEWTON_ENTRIES
    is_short = 0 < lambdas.size <= QUASI_NEWTON_LAMBDAS
    return is_smooth and is_large and is_short and spec.takes_newton_steps


def most_quasi_newton_steps(problem: Problem) -> int:
    return int(STEPS_PER_SLOT * problem.p * problem.n_responses)


def has_least_squares_form(problem: Problem, columns: int) -> bool:
    """Whether a fit of so many columns without penalty can come from one factorization."""
    spec, size = problem.spec, min(columns, problem.n)
    is_plain = (
        problem.has_fixed_hessian and problem.design.has_rows and not problem.penalty.is_bounded
    )
    return is_plain and spec.takes_newton_steps and 0 < size <= LARGEST_FACTORIZATION


def may_forecast(problem: Problem) -> bool:
    """Whether sweeps at many lambdas at once could serve this problem."""
    size = problem.n_responses * (LANE_BYTES * problem.p + LANE_ROW_BYTES * problem.n)
    is_supported = (
        problem.design.is_sparse
        and problem.penalty.has_lanes
        and problem.spec.family.is_sum_over_rows
    )
    return (
        is_supported
        and problem.spec.accelerate
        and problem.spec.l1_ratio > 0
        and size <= _spare_bytes(problem) / 2
    )


def wants_forecast(solver: WorkingSetSolver, last: Point, lambdas: Array) -> bool:
    """Whether they will pay for these next lambdas, as sweeps have become long and many."""
    problem, work = solver.problem, solver.work
    if lambdas.size < LEAST_FORECAST or last.sweeps < CROWDED_SWEEPS or solver.loss.calls_python:
        return False
    sweep_cost = problem.design.entries(work.columns[: work.size])
    is_long = sweep_cost >= LONG_SWEEP * problem.n * problem.n_responses
    is_fine = (lambdas > LONGEST_JUMP * np.append(last.lam, lambdas[:-1])).all()
    fits_float32 = 1e-8 < solver.null_size < 1e8
    return bool(isinstance(solver.model, ResidualModel) and is_long and is_fine and fits_float32)


def lane_model(problem: Problem, loss: Loss) -> type[LaneModel]:
    if problem.has_fixed_hessian:
        return LaneModel
    return CoupledLaneModel if loss.held_shares.size else WeightedLaneModel


def make_solver(problem: Problem, penalty: Penalty, whole_gram: bool = False) -> WorkingSetSolver:
    if problem.has_fixed_hessian:
        return (WholeGramLeastSquares if whole_gram else LeastSquares)(problem, penalty, _equip)
    solver = ProximalNewton(problem, penalty, _equip)
    if whole_gram:
        solver.admit(np.flatnonzero(penalty.eligible))
    return solver


def _equip(solver: WorkingSetSolver) -> Descent:
    """Start on a Gram matrix, and leave it once that stops paying."""
    current: Descent | None = vars(solver).get("descent")
    capacity = _gram_capacity(solver)
    fits_gram = max(solver.work.size, 1) <= capacity
    if current is not None and isinstance(current.model, GramModel) and fits_gram:
        current.model.capacity = capacity
        return current
    solver.evaluate()
    solver.loss.hold_hessian()
    model: QuadraticModel
    if fits_gram and (current is None or isinstance(current.model, ClassGramModel)):
        model = _gram_model(solver)
    elif _suits_class_grams(solver):
        model = ClassGramModel(solver.work, solver.loss, solver.problem, solver.heartbeat)
        capacity = solver.work.coef.size
    else:
        model, capacity = _residual_model(solver)
    model.capacity, solver.most_rough_steps = capacity, _most_rough_steps(solver)
    descent = Descent(model, _acceleration(solver, model), solver.heartbeat)
    if current is not None:  # the counts go on
        descent.sweeps = current.sweeps
        descent.acceleration.newton_steps = current.acceleration.newton_steps
    return descent


def _shared_responses(solver: WorkingSetSolver) -> int:
    """How many responses share each row of a Gram matrix."""
    problem = solver.problem
    return problem.n_responses if problem.has_fixed_hessian else 1


def _suits_class_grams(solver: WorkingSetSolver) -> bool:
    """Whether a Gram matrix of all columns for each class is cheaper to sweep than X, and fits."""
    problem, design = solver.problem, solver.problem.design
    if solver.needs_exact_hessian or not solver.loss.held_shares.size:
        return False
    size = GRAM_BYTES * problem.n_responses * problem.p**2
    is_small = problem.p <= min(design.entries_per_column, problem.n / 2)
    return is_small and size <= _spare_bytes(problem) and not design.absent_columns().size


def _most_rough_steps(solver: WorkingSetSolver) -> int:
    """Where classes have a Gram matrix each, as many as cost what one for all would."""
    if not _suits_class_grams(solver):
        return LEAST_ROUGH_STEPS
    problem, slots = solver.problem, solver.work.coef.size
    exact = slots**2 * (problem.design.entries_per_column + slots)
    step = problem.n_responses * (2 * problem.p + 40) * problem.n
    return max(LEAST_ROUGH_STEPS, int(EXACT_HESSIAN_SHARE * exact / step))


def _is_all_but_collinear(problem: Problem) -> bool:
    """Whether several columns lie far from zero, with no intercept to centre them.

    Sweeps are then slow, and rounded columns are too coarse.
    """
    if problem.is_centred or not problem.spec.takes_newton_steps:
        return False
    is_far = (np.abs(problem.mean) > FAR_FROM_ZERO * problem.deviation) & problem.usable
    return bool(is_far.sum() > 1)


def _gram_capacity(solver: WorkingSetSolver) -> int:
    """The most slots for which a Gram matrix pays, judged by the columns so far."""
    problem, work, shared = solver.problem, solver.work, _shared_responses(solver)
    # A shared Gram matrix needs each column's responses to enter together, as one group.
    if shared > 1 and solver.penalty.is_separable:
        return 0
    rows = problem.design.entries(work.columns[: work.size]) / max(work.size, 1)
    # Residual updates see only the diagonal of a Hessian that couples rows. They are exact for
    # classes, but slow.
    if solver.penalty.is_separable or solver.loss.couples_rows or solver.loss.held_shares.size:
        # Sparse classes are the exception, as their Gram matrix is formed from dense vectors.
        is_costly = problem.design.is_sparse and problem.n_responses > 1
        rows *= 1 if is_costly else LARGER_GRAM * problem.n_responses
    least = math.inf if _is_all_but_collinear(problem) else ALWAYS_GRAM
    if _suits_class_grams(solver):
        rows, least = min(rows, EXACT_CLASSES * problem.p), ALWAYS_CLASS_PAIRS
    most = math.sqrt(_spare_bytes(problem) / GRAM_BYTES)
    return int(min(max(rows, least / shared, 1), most)) * shared


def _gram_model(solver: WorkingSetSolver) -> GramModel:
    problem, shared = solver.problem, _shared_responses(solver)
    most_rows = min(problem.p * problem.n_responses // shared, gram_limit(problem.design))
    slots_per_row = LASSO_SLOTS if problem.spec.l1_ratio == 1 else ELASTIC_NET_SLOTS
    active = problem.spec.expected_active or problem.spec.max_active
    most = MOST_EXPECTED_SLOTS if active is None else ELASTIC_NET_SLOTS * active + LEAST_EVICTION
    expected = int(min(problem.n * slots_per_row, most, 2 * MOST_EXPECTED_SLOTS))
    gram = Gram(
        solver.work,
        solver.loss,
        solver.columns,
        solver.heartbeat,
        sharing=shared,
        fits_intercept=problem.solves_intercept,
        expected_rows=min(expected, most_rows),
        most_rows=most_rows,
    )
    gram.forget_hessian()
    if shared > 1:
        return SharedCovarianceModel(gram)
    # With all columns in the Gram matrix, that is the only source of exact gradients.
    needs_float64 = problem.spec.takes_newton_steps or isinstance(solver, WholeGramLeastSquares)
    return CovarianceModel(gram) if needs_float64 else SinglePrecisionModel(gram)


def _residual_model(solver: WorkingSetSolver) -> tuple[ResidualModel, int]:
    problem, work = solver.problem, solver.work
    shared = (
        problem.n_responses
        if problem.spec.family.joins_responses and not solver.penalty.is_separable
        else 1
    )
    count = None if _is_all_but_collinear(problem) else work.size // shared
    reader = problem.design.sweep_reader(solver.columns, problem.weights, count)
    kind = CoupledModel if solver.loss.held_shares.size else ResidualModel
    model = kind(work, solver.loss, reader, problem)
    return model, work.coef.size if reader.capacity >= problem.p else reader.capacity * shared


def _acceleration(solver: WorkingSetSolver, model: QuadraticModel) -> Acceleration:
    problem = solver.problem
    if not (problem.spec.takes_newton_steps and isinstance(model, GramModel)):
        return Momentum(model, 1.0 if problem.spec.accelerate else 0.0)
    keeps_one_factor = solver.penalty.is_separable and solver.penalty.is_convex
    if not (keeps_one_factor and isinstance(model, CovarianceModel)):
        return MomentumWithNewton(model, solver.face, solver.heartbeat, gram_limit(problem.design))
    factor = Factor(model.gram.most_rows, model.gram.expected_rows, solver.columns.team)
    return NewtonSteps(model, factor, solver.face, solver.heartbeat, problem.has_fixed_hessian)


def describe(solver: WorkingSetSolver) -> str:
    """The route that a path has ended on, in words."""
    model, acceleration = solver.model, solver.descent.acceleration
    if isinstance(solver, WholeGramLeastSquares):
        updates = "covariance updates on the Gram matrix of all columns"
    elif isinstance(model, ClassGramModel):
        updates = "covariance updates on a Gram matrix for each class"
    elif isinstance(model, GramModel):
        updates = "covariance updates on the Gram matrix of the working set"
    else:
        updates = "residual updates, as a Gram matrix of this working set would not pay"
    steps = {NewtonSteps: "Newton steps", MomentumWithNewton: "momentum and Newton steps"}
    outer = ", on successive quadratic models of the loss" * isinstance(solver, ProximalNewton)
    return f"coordinate descent with {steps.get(type(acceleration), 'momentum')}: {updates}{outer}"
