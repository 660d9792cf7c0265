"""Reading PLINK files, matching samples and variants, and writing scores."""

import io
import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from plink_files import draw_calls, write
from scipy import sparse

import fastenet as fe

N, P = 61, 400


@pytest.fixture
def study(tmp_path):
    return write(tmp_path / "study", draw_calls(N, P))


@pytest.fixture
def y(study):
    return study.dosages[:, [3, 50, 399]] @ [1, -1, 2] + np.random.default_rng(0).normal(size=N)


@pytest.fixture
def model(study, y):
    return fe.fit(study.X, y, 0.25)


def test_ids_name_the_terms(study, model):
    assert study.X.shape == (N, P) and study.X.samples[5] == "s5" and study.X.variants[7] == "rs7"
    assert "rs399" in list(model.table()["term"]) and "61 samples x 400 variants" in repr(study.X)
    assert_allclose(pickle.loads(pickle.dumps(study.X)).dosages(), study.dosages)


def test_a_file_for_each_chromosome(study, y, model, tmp_path):
    for name, part in ("chr1", slice(150)), ("chr.2", slice(150, None)):
        write(tmp_path / name, study.calls[:, part], sid=study.X.variants[part].astype(str))
    X = fe.read_plink([tmp_path / "chr1", tmp_path / "chr.2.bed"])
    assert_allclose(fe.fit(X, y, 0.25).coef, model.coef, atol=1e-12)
    order = np.random.default_rng(0).permutation(P)
    assert_allclose(fe.fit(X.select(variants=order), y, 0.25).coef, model.coef[order], atol=1e-12)
    write(tmp_path / "other", study.calls, iid=study.X.samples[::-1].astype(str))
    with pytest.raises(ValueError, match=r"other\.fam must list the samples"):
        fe.read_plink([tmp_path / "chr1", tmp_path / "other"])


def test_every_way_to_select(study):
    mask = np.isin(np.arange(N), [2, 3])
    by_id = pd.Series(mask, study.X.samples)[::-1]
    for samples in [2, 3], ["s2", "s3"], mask, slice(2, 4), pd.Index(["s2", "s3"]), by_id:
        assert study.X.select(samples=samples).samples.tolist() == ["s2", "s3"]
    assert study.X.select([5, 4, 3]).select(["s3"], ["rs9", "rs1"]).variants.tolist() == [
        "rs9",
        "rs1",
    ]
    for samples, cause in (
        (["s2", "x"], "lack: 'x'"),
        ([1, 1], "more than once"),
        ([N], "within"),
        (mask[1:], "mask"),
        (mask & False, "nothing"),
    ):
        with pytest.raises(ValueError, match=cause):
            study.X.select(samples=samples)


def test_pandas_arguments_are_matched_by_id(study, y):
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"y": y, "age": rng.normal(size=N), "w": rng.random(N)}, study.X.samples)
    table["sex"] = np.where(np.arange(N) % 2, "f", "m")
    plain = table.reset_index(drop=True)
    expected = fe.fit(study.X, y, 0.2, covariates=plain[["age", "sex"]], sample_weight=plain.w)
    a, b = (
        pd.concat([table, table.iloc[:1].set_axis(["extra"])]).sample(frac=1, random_state=s)
        for s in (1, 2)
    )
    assert fe.fit(study.X, a.y, 0.2, covariates=b[["age", "sex"]], sample_weight=a.w) == expected
    assert_allclose(*(expected.predict(study.X, covariates=each) for each in (b, plain)))
    with pytest.raises(ValueError, match=r"lacks 1 of the 61 sample ids: 's0'.*select"):
        fe.fit(study.X, table.y[1:], 0.2)
    with pytest.raises(ValueError, match="repeats the sample ids 's0'"):
        fe.fit(study.X, pd.concat([table.y, table.y[:1]]), 0.2)


def test_numeric_and_repeated_sample_ids(study, y, model, tmp_path):
    ids = 1000 + np.arange(N)
    X = write(tmp_path / "numbers", study.calls, iid=ids.astype(str)).X
    assert_allclose(fe.fit(X, pd.Series(y, ids)[::-1], 0.25).coef, model.coef)
    assert X.select(pd.Index([1003, 1001])).samples.tolist() == ["1003", "1001"]
    X = write(tmp_path / "families", study.calls, fid=ids.astype(str), iid=["1"] * N).X
    index = pd.MultiIndex.from_arrays([ids, [1] * N])
    assert_allclose(fe.fit(X, pd.Series(y, index)[::-1], 0.25).coef, model.coef)
    X = write(tmp_path / "counted", study.calls, iid=np.arange(N)[::-1].astype(str)).X
    with pytest.raises(ValueError, match="counts from 0"):
        fe.fit(X, pd.Series(y), 0.25)


def test_integer_ids_are_never_taken_for_positions_or_the_reverse(study, y, tmp_path):
    ids = pd.Index(np.r_[1:6, 7 : N + 2], name="IID")
    X, trait = write(tmp_path / "numbers", study.calls, iid=ids.astype(str)).X, pd.Series(y, ids)
    assert X.select(samples=(trait > 0)[::-1]).samples.tolist() == ids[y > 0].astype(str).tolist()
    cv = fe.cross_validate(X, trait, [(ids[:40], X.samples[40:50])], lambdas=[9.0])
    assert np.flatnonzero(cv.fold_ids == 0).tolist() == list(range(40, 50))
    with pytest.raises(ValueError, match="files lack: '6'"):
        X.select(samples=pd.Index([2, 6], name="IID"))
    filtered = pd.Series(y).drop([0, 6])
    for call in (
        lambda: X.select(samples=filtered.index),
        lambda: fe.fit(X.select(slice(50)), filtered, 1),
    ):
        with pytest.raises(ValueError, match="sample ids or row numbers"):
            call()
    with pytest.raises(ValueError, match=r"missing value.*sample '9'"):
        fe.fit(X, trait.where(ids != 9)[::-1], 0.2)


def test_a_variant_without_known_alleles_matches_itself(study, y, tmp_path):
    unknown = {"allele_1": ["0"] + ["A"] * (P - 1), "allele_2": ["0"] + ["G"] * (P - 1)}
    X = write(tmp_path / "unknown", study.calls, **unknown).X
    assert fe.validate(fe.fit(X, y, 0.25), X, y).ok


def test_predict_finds_variants_and_flips_alleles(study, model, tmp_path):
    order, flips = np.arange(P)[::-1], np.arange(P) % 3 == 0
    properties = {"allele_1": np.where(flips, "G", "A"), "allele_2": np.where(flips, "A", "G")}
    calls = np.where(flips, 2 - study.calls[:, order], study.calls[:, order])
    other = write(tmp_path / "other", calls, sid=[f"rs{j}" for j in order], **properties).X
    expected = study.dosages @ model.coef + model.intercept
    assert_allclose(model.predict(other), expected)
    assert_allclose(model.predict(study.X.select(variants=model.active)), expected)
    assert_allclose(model.predict(other.select(samples=[4])), expected[[4]])  # the fit's own means
    assert_allclose(model.predict(study.dosages), expected)


def test_variants_without_a_match_are_named(study, model, tmp_path):
    wrong = ["T" if j == 399 else "G" for j in range(P)]
    other = write(tmp_path / "other", study.calls, allele_2=wrong).X.select(variants=slice(4, None))
    with pytest.raises(ValueError, match=r"rs3 \(absent\).*rs399 \(other alleles\)"):
        model.predict(other)
    dosages, lost = study.dosages, [0, 1, 2, 3, 399]
    dosages[:, lost] = dosages[:, lost].mean(axis=0)
    assert_allclose(model.predict(other, unmatched="mean"), model.predict(dosages))


def test_variants_without_an_id_are_known_by_their_locus(study, y, model, tmp_path):
    X = write(tmp_path / "dots", study.calls, sid=["."] * P, bp_position=np.arange(P)).X
    dotted = fe.fit(X, y, 0.25)
    assert_allclose(
        dotted.predict(X.select(variants=slice(None, None, -1))), model.predict(study.X)
    )
    with pytest.raises(ValueError, match="none of their own"):
        dotted.write_scores(io.StringIO())


def test_scores_alone_give_the_genetic_part(study, y, tmp_path):
    age = np.random.default_rng(3).normal(size=N)
    fe.fit(study.X, y + age, 0.2, covariates=age).save(tmp_path / "model")
    model = fe.load(tmp_path / "model")
    model.write_scores(tmp_path / "scores.txt")
    scores = pd.read_csv(tmp_path / "scores.txt", sep="\t")
    bim = pd.read_csv(tmp_path / "study.bim", sep=r"\s+", header=None).reset_index().set_index(1)
    rows = bim.loc[scores.variant]
    counts = study.dosages[:, rows["index"]]
    counts = np.where(rows[4].to_numpy() == scores.allele.to_numpy(), counts, 2 - counts)
    assert_allclose(
        counts @ scores.weight + model.intercept, model.predict(study.X, covariates=0 * age)
    )
    with pytest.raises(ValueError, match="read_plink"):
        fe.fit(study.dosages, y, 0.2).write_scores(tmp_path / "scores.txt")


@pytest.mark.parametrize(
    ("suffix", "change", "cause"),
    [
        ("bed", lambda old: b"XY" + old[2:], "magic number"),
        ("bed", lambda old: old[:2] + b"\0" + old[3:], "sample order"),
        ("bed", lambda old: old[:-1], "size of 6,402 bytes.*400 variants.*61 samples"),
        ("bim", lambda old: old.split(b"\n", 1)[1], "size of"),
        ("bim", lambda old: old + b"1 rs\n", r"study\.bim must have PLINK's six columns"),
        ("fam", lambda old: b"", "empty"),
    ],
)
def test_damaged_files(study, suffix, change, cause, tmp_path):
    file = tmp_path / f"study.{suffix}"
    file.write_bytes(change(file.read_bytes()))
    with pytest.raises(ValueError, match=cause):
        fe.read_plink(tmp_path / "study")


@pytest.mark.parametrize("order", "CF")
def test_bed_readers_code_for_missing_is_refused(study, y, order, tmp_path):
    import dask.array as da

    X = np.asarray(np.nan_to_num(study.calls), np.int8, order)
    fitted = fe.fit(X, y, 0.25)
    X[17, 399] = -127
    for call in (
        lambda: fe.fit(X, y, 0.25),
        lambda: fe.fit(X, y, 0.25, covariates=y**2),
        lambda: fe.fit(da.from_array(X, chunks=(20, 150)), y, 0.25),
        lambda: fitted.predict(X),
    ):
        with pytest.raises(ValueError, match=r"-127 at column 399, row 17.*read_plink"):
            call()
    for arguments in (
        {"X": pd.DataFrame(X).assign(age=y)},
        {"X": sparse.csr_array(X)},
        {"X": X[:, :9], "covariates": X[:, -2:]},
    ):
        with pytest.raises(ValueError, match="-127"):
            fe.fit(y=y, lam=0.25, **arguments)
    X[:, :300] = np.random.default_rng(0).integers(-128, 128, (N, 300))  # no longer dosages
    assert fe.fit(X, y, 0.25).kkt_violation < 1e-4
