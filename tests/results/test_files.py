"""Saved files: the schema, older formats, and damage."""

import dataclasses
import io
import json
import pickle
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from oracle import problem
from saved import write_format_1

import fastenet as fe
from fastenet._results.files import schema

SAVED = write_format_1.FOLDER.parent
X, y = problem(80, 4)
FRAME = pd.DataFrame(X, columns=["$\\bad{$", "<b>x</b>", "_größe", "a\x1b[2J"]).assign(
    kind=["u", "v"] * 40
)


def saved(result):
    stream = io.BytesIO()
    result.save(stream)
    return stream.getvalue()


def rewritten(content, change):
    """`change` edits the members, by name."""
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    change(members)
    stream = io.BytesIO()
    with zipfile.ZipFile(stream, "w") as archive:
        for name, member in members.items():
            archive.writestr(name, member)
    return stream


@pytest.mark.parametrize("name", schema.RECORDS)
def test_the_schema_has_every_field_of_its_class(name):
    attributes = {field.attribute or key for key, field in schema.RECORDS[name].items()}
    assert attributes == {each.name for each in dataclasses.fields(schema.CLASSES[name])}


@pytest.mark.parametrize("file", sorted(SAVED.glob("format_1/*.fastenet")), ids=lambda f: f.stem)
def test_format_1_gives_the_answers_that_it_gave(file):
    result = fe.load(file)
    expected = np.load(SAVED / "format_1/answers.npz")[file.stem]
    assert_allclose(write_format_1.answers(result), expected, rtol=1e-12)
    assert fe.load(io.BytesIO(saved(result))) == result and len(result.to_frame())


def test_format_1_agrees_with_a_fit_of_today():
    old = fe.load(SAVED / "format_1_cv.fastenet")
    cv = fe.cross_validate(FRAME, y, l1_ratio=[0.5, 1], gamma=[0, 1])
    assert old.path.feature_names[-1] == "kind = v"
    assert_allclose(old.model("1se").coef, cv.model("1se").coef, atol=1e-8)
    assert_allclose(old.predict(FRAME), cv.predict(FRAME), atol=1e-8)
    X_cox, y_cox = problem(40, 3, "cox")
    curves = fe.fit(X_cox, y_cox, 0.05, family="cox", tol=1e-9).predict(X_cox, kind="survival")
    old = fe.load(SAVED / "format_1_cox.fastenet")
    assert_allclose(old.predict(X_cox, kind="survival"), curves, atol=1e-7)


def test_format_1_predicts_a_new_level_by_the_plain_mean_of_the_known_ones():
    path, frame = fe.load(SAVED / "format_1/path.fastenet"), write_format_1.frame()
    each = [path.predict(frame.assign(colour=level)) for level in ("red", "green", "blue")]
    assert_allclose(path.predict(frame.assign(colour="new"), unseen="ignore"), np.mean(each, 0))


class Trap:
    def __reduce__(self):
        return pytest.fail, ("code from the file ran",)


def test_bad_files_are_refused(tmp_path):
    file, good = tmp_path / "saved", saved(fe.fit(FRAME, y, 0.01, refit=True))
    for content in (good[: len(good) // 2], b"", pickle.dumps(Trap())):
        file.write_bytes(content)
        with pytest.raises(ValueError, match="not a fastenet file, or is cut short"):
            fe.load(file)
    for version, message in ((1, "allow_pickle"), (3, "format 3, newer")):
        with zipfile.ZipFile(file, "w") as archive:
            archive.writestr(
                "fastenet.json", json.dumps({"fastenet_format": version, "result": {"array": 0}})
            )
            with archive.open("0.npy", "w") as member:
                np.save(member, np.array([Trap()]))
        with pytest.raises(ValueError, match=message):
            fe.load(file)


def test_a_damaged_byte_is_harmless_or_one_clear_error():
    model, refused = fe.fit(FRAME, y, 0.01), 0
    good = saved(model)
    for place in range(0, len(good), 3):
        content = bytearray(good)
        content[place] ^= 1 << place % 8
        try:
            assert fe.load(io.BytesIO(content)) == model
        except ValueError as error:
            assert "damaged" in str(error)
            refused += 1
    assert refused > len(good) / 6


def npy(array):
    stream = io.BytesIO()
    np.save(stream, array)
    return stream.getvalue()


def test_each_array_must_have_its_shape_and_its_declared_size():
    good = saved(fe.fit_path(X, y, n_lambdas=3))
    huge = npy(np.zeros(3)).replace(b"(3,), }" + b" " * 12, b"(3" + b"0" * 12 + b",), }")
    for name in zipfile.ZipFile(io.BytesIO(good)).namelist()[1:]:
        for member, message in ((npy(np.zeros((2, 5))), "damaged"), (huge, "declares 24,000,000")):
            with pytest.raises(ValueError, match=message):
                fe.load(rewritten(good, lambda members: members.update({name: member})))  # noqa: B023


@pytest.mark.parametrize(
    "edit",
    [(b'"tol": 0.0001', b'"tol": "x"'), (b'"has_offset": false, ', b""), (b"Setup", b"Curve")],
)
def test_each_field_must_be_there_with_its_type(edit):
    def change(members):
        members["fastenet.json"] = members["fastenet.json"].replace(*edit)

    with pytest.raises(ValueError, match="damaged"):
        fe.load(rewritten(saved(fe.fit(X, y, 0.1)), change))


def test_a_failed_save_leaves_the_old_file(tmp_path, monkeypatch):
    file, model = tmp_path / "saved", fe.fit(FRAME, y, 0.01)
    model.save(file)
    monkeypatch.setattr(np.lib.format, "write_array", None)
    with pytest.raises(TypeError):
        fe.fit_path(FRAME, y).save(file)
    assert fe.load(file) == model and list(tmp_path.iterdir()) == [file]


def test_a_missing_file_and_a_text_stream_are_not_called_damaged(tmp_path):
    with pytest.raises(FileNotFoundError):
        fe.load(Path(tmp_path, "absent"))
    with pytest.raises(TypeError, match="'wb'"):
        fe.fit(X, y, 0.1).save(io.StringIO())


def test_interval_categories_survive_a_file():
    frame = FRAME.assign(band=pd.cut(X[:, 0], 3))
    model = fe.fit(frame, y, 0.001)
    assert_allclose(fe.load(io.BytesIO(saved(model))).predict(frame), model.predict(frame))
