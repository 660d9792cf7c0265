"""Memory maps and Dask arrays give the answers of arrays in memory."""

import os
import signal
import threading
import time
import tracemalloc

import dask.array as da
import h5py
import numpy as np
import pytest
import zarr
from cloudpickle import dumps
from distributed import Client, LocalCluster, get_task_stream
from numpy.testing import assert_allclose
from oracle import FAMILIES, dense, problem
from plink_files import draw_calls, write

import fastenet as fe
from fastenet._design.beyond_memory.bed import BedBlock
from fastenet._design.beyond_memory.blocks import Blocks

pytestmark = pytest.mark.filterwarnings("ignore::fastenet.GridWarning")
TIGHT = {"n_lambdas": 15, "lambda_min_ratio": 0.05, "tol": 1e-8}


def mapped(X, folder, order="C"):
    np.save(folder / "X.npy", np.asarray(X, order=order))
    return np.load(folder / "X.npy", mmap_mode="r")


@pytest.fixture
def passes(monkeypatch):
    visits, visit = [], Blocks.visit
    monkeypatch.setattr(Blocks, "visit", lambda *arguments: visits.append(1) or visit(*arguments))
    return visits


@pytest.mark.parametrize("dtype", ["f8", ">f4", "i1", "u2"])
@pytest.mark.parametrize("order", "CF")
def test_memory_maps(order, dtype, tmp_path, passes):
    X, y = problem(70, 4000)
    X = (X + 30).astype(dtype)
    path = fe.fit_path(mapped(X, tmp_path, order), y, memory_budget=2**21, refit=True, **TIGHT)
    assert 2 < len(passes) < 15
    expected = fe.fit_path(X, y, refit=True, **TIGHT)
    assert_allclose(dense(path), dense(expected), atol=1e-7)
    assert_allclose(dense(path.refitted), dense(expected.refitted), atol=1e-7)


@pytest.mark.parametrize("groups", [None, np.arange(1200) % 400], ids=["columns", "groups"])
@pytest.mark.parametrize("family", FAMILIES)
def test_every_family_on_dask(family, groups):
    X, y = problem(50, 1200, family)
    options = {
        "family": family,
        "groups": groups,
        "sample_weight": np.arange(50) % 7,
        "l1_ratio": 0.9,
        **TIGHT,
    }
    lazy = da.from_array(X, chunks=(20, 500))
    path, expected = fe.fit_path(lazy, y, **options), fe.fit_path(X, y, **options)
    assert_allclose(dense(path), dense(expected), atol=1e-5)
    assert_allclose(path.predict(lazy), path.predict(X))


@pytest.mark.parametrize(
    "chunks", [(7, -1), (-1, 130), (3, 40), ((50, 0, 10), (0, 1, 1499))], ids=str
)
def test_any_chunking(chunks):
    X, y = problem(60, 1500)
    X[:, 0], X[:, 1] = X[:, 0] + 1e7, 0.1
    options = {"penalty_factor": {700: 0, 2: np.inf}, "lower_bounds": -0.2, **TIGHT}
    path = fe.fit_path(da.from_array(X, chunks=chunks), y, **options)
    assert_allclose(path.coef.toarray(), fe.fit_path(X, y, **options).coef.toarray(), atol=1e-7)


def test_the_other_calls():
    X, y = problem(60, 1500)
    lazy = da.from_array(X, chunks=(-1, 500))
    for arguments in ({"lam": 0.1}, {"budget": 2.0}, {"lam": 0}, {"lam": 1, "l1_ratio": 0}):
        assert_allclose(
            fe.fit(lazy, y, **arguments).coef, fe.fit(X, y, **arguments).coef, atol=1e-8
        )
    assert fe.validate(fe.fit(lazy, y, 0.1), lazy, y).ok
    for call, member in ((fe.leave_one_out, "mean"), (fe.information_criteria, "bic")):
        assert_allclose(
            getattr(call(lazy, y, **TIGHT), member), getattr(call(X, y, **TIGHT), member)
        )
    assert_allclose(
        *(fe.stability_selection(each, y, n_subsamples=6).frequency for each in (lazy, X))
    )
    assert_allclose(
        *(fe.fit_path(each, y, lambdas="knots", max_active=9).lambdas for each in (lazy, X))
    )


@pytest.mark.parametrize("max_active", [None, 12])
def test_folds_share_each_pass(passes, max_active):
    X, y = problem(60, 3000)
    cv = fe.cross_validate(da.from_array(X, chunks=(-1, 1000)), y, max_active=max_active, **TIGHT)
    assert len(passes) < 22  # 11 separate fits would take at least 44
    assert_allclose(
        cv.mean, fe.cross_validate(X, y, max_active=max_active, **TIGHT).mean, rtol=1e-7
    )


def test_a_nan_deep_in_the_file_is_named(tmp_path):
    X, y = problem(60, 3000)
    model = fe.fit(X, y, 1.0)
    X[41, 2777] = np.nan
    for stored in (mapped(X, tmp_path), da.from_array(X, chunks=(25, 700))):
        with pytest.raises(ValueError, match="column 2777, row 41"):
            fe.fit(stored, y, 0.1, memory_budget=2**20)
        with pytest.raises(ValueError, match="column 2777, row 41"):
            model.predict(stored)


def test_an_unreadable_block_is_named():
    def read(block, block_id=None):
        if block_id == (1, 2):
            raise RuntimeError("bad checksum")
        return block

    X, y = problem(60, 400)
    with pytest.raises(
        OSError, match=r"block \(1, 2\).*rows 30:60 and columns 200:300: bad checksum"
    ):
        fe.fit(da.from_array(X, chunks=(30, 100)).map_blocks(read, dtype=float), y, 0.1)


def test_more_active_columns_than_the_budget_holds(tmp_path):
    X, y = problem(100, 3000)
    with pytest.raises(ValueError, match=r"3,000 columns.*MiB.*memory_budget"):
        fe.fit(mapped(X, tmp_path), y, 1.0, l1_ratio=0, memory_budget=2**20)


@pytest.fixture(scope="module")
def client():
    options = {
        "n_workers": 2,
        "threads_per_worker": 1,
        "host": "127.0.0.1",
        "dashboard_address": None,
    }
    with LocalCluster(**options) as cluster, Client(cluster) as client:
        yield client


@pytest.mark.skipif(os.name != "posix", reason="needs signals")
def test_a_worker_that_dies_in_mid_fit_changes_nothing(client, tmp_path):
    def read(block, block_id=None):
        if block_id == (0, 1):
            with (tmp_path / "reads").open("a") as log:
                log.write("x")
            if (tmp_path / "reads").read_text() == "xxx":
                os.kill(os.getpid(), signal.SIGKILL)
        return block

    X, y = problem(60, 2000)
    path = fe.fit_path(da.from_array(X, chunks=(-1, 500)).map_blocks(read, dtype=float), y, **TIGHT)
    assert len((tmp_path / "reads").read_text()) > 3
    assert_allclose(dense(path), dense(fe.fit_path(X, y, **TIGHT)), atol=1e-7)


def test_workers_read_the_bed_file_themselves(client, tmp_path, monkeypatch):
    study, y = write(tmp_path / "study", draw_calls(61, 20_000)), problem(61)[1]
    expected = fe.fit_path(study.dosages, y, **TIGHT)
    monkeypatch.setattr(BedBlock, "products", None)  # in this process
    with get_task_stream(client) as tasks:
        path = fe.fit_path(study.X, y, **TIGHT)
    assert len({task["worker"] for task in tasks.data}) == 2
    assert_allclose(dense(path), dense(expected), atol=1e-7)


def test_an_array_is_sent_to_the_cluster_once(client, monkeypatch):
    X, y = problem(400, 3000)
    sizes, send = [], client._send_to_scheduler
    monkeypatch.setattr(
        client, "_send_to_scheduler", lambda m: sizes.append(len(dumps(m))) or send(m)
    )
    fe.fit_path(da.from_array(X, chunks=(-1, 1000)), y, max_active=30)
    assert X.nbytes < sum(sizes) < 1.5 * X.nbytes


@pytest.mark.skipif(os.name != "posix", reason="needs signals")
def test_ctrl_c_leaves_no_work_on_the_cluster(client, tmp_path):
    def read(block):
        (tmp_path / f"{time.monotonic_ns()}").touch()
        time.sleep(0.2)
        return block

    def interrupt():
        while not any(tmp_path.iterdir()):
            time.sleep(0.01)
        os.kill(os.getpid(), signal.SIGINT)

    X, y = problem(20, 2000)
    lazy = da.from_array(X, chunks=(-1, 10)).map_blocks(read, meta=X[:0])
    threading.Thread(target=interrupt).start()
    with pytest.raises(KeyboardInterrupt):
        fe.fit_path(lazy, y)
    while client.run_on_scheduler(lambda dask_scheduler: len(dask_scheduler.tasks)):
        time.sleep(0.05)
    assert len(list(tmp_path.iterdir())) < 100


def test_blocks_wider_than_the_declared_dtype_are_refused():
    X, y = problem()
    with pytest.raises(TypeError, match=r"declared as int8.*float64"):
        fe.fit(da.from_array(X).map_blocks(lambda block: block, dtype="int8"), y, 0.1)


@pytest.mark.parametrize("library", ["h5py", "h5py without chunks", "zarr"])
def test_a_bare_chunked_array_is_read_a_block_at_a_time(library, tmp_path):
    X, y = problem(200, 6000)
    if library == "zarr":
        stored = zarr.create_array(tmp_path / "X", data=X, chunks=(100, 64))
    else:
        file = h5py.File(tmp_path / "X", "w")
        stored = file.create_dataset("X", data=X, chunks=(100, 64) if library == "h5py" else None)
    options = {"max_active": 10, "n_lambdas": 20}
    expected = fe.fit_path(X, y, **options)
    fe.fit_path(stored, y, memory_budget=2**22, **options)  # compiles
    tracemalloc.start()
    path = fe.fit_path(stored, y, memory_budget=2**22, **options)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < X.nbytes / 2
    assert_allclose(path.predict(stored), expected.predict(X), atol=1e-9)


def test_a_constant_column_is_fitted_without_an_intercept():
    X, y = problem(50, 900)
    X[:, 700] = 1
    model = fe.fit(da.from_array(X, chunks=(50, 300)), y, 0.3, fit_intercept=False)
    assert_allclose(model.coef, fe.fit(X, y, 0.3, fit_intercept=False).coef, atol=1e-9)
