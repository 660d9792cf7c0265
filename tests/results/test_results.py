"""Results as values: tables, plots and files."""

import dataclasses
import inspect
import io
import pickle

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose
from oracle import FAMILIES, problem

import fastenet as fe

X, y = problem(80, 4)
FRAME = pd.DataFrame(X, columns=["$\\bad{$", "<b>x</b>", "_größe", "a\x1b[2J"]).assign(
    kind=["u", "v"] * 40
)
CALLS = {
    "path": lambda: fe.fit_path(FRAME, y, refit=True),
    "model": lambda: fe.fit(FRAME, y, 0.01, refit=True),
    "cv": lambda: fe.cross_validate(
        FRAME, y, l1_ratio=[0.5, 1], gamma=[0, 1], keep_predictions=True
    ),
    "loo": lambda: fe.leave_one_out(FRAME, y),
    "criteria": lambda: fe.information_criteria(FRAME, y),
    "stability": lambda: fe.stability_selection(FRAME, y, n_subsamples=10, q=2),
    "validation": lambda: fe.validate(fe.fit(X, y, 0.1), X, y),
}


@pytest.mark.parametrize("name", CALLS)
def test_results_pickle_save_print_and_convert(name, tmp_path):
    result = CALLS[name]()
    result.save(tmp_path / "saved")
    assert fe.load(tmp_path / "saved") == result == pickle.loads(pickle.dumps(result))
    assert [file.name for file in tmp_path.iterdir()] == ["saved"]
    assert 2 < len(repr(result).splitlines()) < 20 and "\x1b" not in repr(result)
    assert "<b>" not in result._repr_html_()
    assert {len(result.to_frame(each)) for each in ("pandas", "polars", "pyarrow")} == {
        len(result.table())
    }
    with pytest.raises(dataclasses.FrozenInstanceError):
        result.path = None


@pytest.mark.parametrize("family", [*FAMILIES, fe.families.Tweedie(1.3)], ids=str)
def test_every_family_saves_prints_and_plots(family, tmp_path):
    X, y = problem(100, 6, family if family in FAMILIES else "poisson")
    path = fe.fit_path(X, y, family=family, n_lambdas=5, lambda_min_ratio=0.1, refit=True)
    path.save(tmp_path / "saved")
    assert_allclose(
        fe.load(tmp_path / "saved")[3].refitted.predict(X), path.refitted.predict(X)[:, 3]
    )
    assert "x0" in repr(path[-1])
    assert len(path.plot(Figure().subplots()).texts) == path.n_active[-1]


def test_arrays_cannot_change_and_x_is_not_kept():
    X, y = problem(3000, 5)
    path = pickle.loads(pickle.dumps(fe.fit_path(X, y)))
    for array in (path.lambdas, path.intercept, path[3].coef, path.kkt_violation):
        with pytest.raises(ValueError, match="read-only"):
            array[0] = 1
    path.coef.data[:] = 0
    assert path.coef.data.all() and len(pickle.dumps(path)) < X.nbytes / 4


def test_names_stay_text():
    model = CALLS["model"]()
    assert "&lt;b&gt;x&lt;/b&gt;" in model._repr_html_() and "_größe" in repr(model)
    for result in (CALLS["path"](), CALLS["stability"]()):
        ax = result.plot(Figure().subplots())
        ax.figure.savefig(io.BytesIO(), format="png")  # would fail on $\bad{$ as mathematics
        assert {"$\\bad{$", "_größe"} <= {
            each.get_text() for each in (*ax.texts, *ax.get_yticklabels())
        }


@pytest.mark.parametrize(
    ("x", "last"), [("lambda", 0), ("norm", None), ("fraction", 1), ("deviance", None)]
)
def test_trace_plots(x, last):
    path, ax = fe.fit_path(X, y, lambdas=[1, 0.1, 0.01, 0]), Figure().subplots()
    assert path.plot(ax, x) is ax
    ax.figure.savefig(io.BytesIO(), format="png")
    standardized = path[-1].coef * X.std(axis=0)
    last = {"norm": np.abs(standardized).sum(), "deviance": path.deviance_ratio[-1]}.get(x, last)
    assert_allclose(ax.lines[0].get_xydata()[-1], [last, max(standardized, key=abs)])


def test_the_cv_plot_marks_both_lambdas_and_the_null_model():
    cv = fe.cross_validate(X, y)
    marks = {line.get_label().split()[0]: line for line in cv.plot(Figure().subplots()).lines}
    assert marks["lambda_min"].get_xdata()[0] == cv.lambda_min
    assert marks["lambda_1se"].get_xdata()[0] == cv.lambda_1se
    assert marks["intercept"].get_ydata()[0] == cv.null_mean


def test_compare_matches_terms_by_name():
    frame = pd.DataFrame(X, columns=list("abcd"))
    first, second = fe.fit(frame, y, 0), fe.fit(frame[["c", "a"]], y, 0.01)
    table = fe.compare({"OLS": first, "lasso": second})
    assert table["term"].tolist() == ["intercept", *"abcd"]
    assert_allclose(table["OLS"], [first.intercept, *first.coef])
    assert_allclose(
        table["lasso"], [second.intercept, second.coef[1], np.nan, second.coef[0], np.nan]
    )


def test_help_shows_the_options():
    for call in (fe.fit, fe.fit_path, fe.cross_validate, fe.leave_one_out):
        assert inspect.signature(call).parameters["tol"].default == 1e-4
        assert "penalty_factor : array-like or dict, default None" in call.__doc__


def test_help_leaves_out_the_options_that_a_call_refuses():
    for call in (fe.fit, fe.stability_selection):
        assert (
            "n_lambdas" not in inspect.signature(call).parameters
            and "n_lambdas" not in call.__doc__
        )


def test_the_progress_bar(capsys):
    fe.cross_validate(X, y, 3)
    assert capsys.readouterr().err == ""
    fe.cross_validate(X, y, 3, progress=True)
    assert "400/400" in capsys.readouterr().err


def test_a_slice_of_a_path_is_a_path():
    path = CALLS["path"]()
    assert list(path[2:8:2]) == [path[2], path[4], path[6]]
