import datetime
import json
from decimal import Decimal

import numpy as np
import pytest
import safetensors.numpy

from rosenblatt.model import files
from rosenblatt.model.files import from_plain, read_model, to_plain, write_model


@pytest.fixture
def saved(tmp_path):
    path = tmp_path / "model.safetensors"
    write_model(path, "Kind", {"rate": 0.25}, {"weights": np.arange(6.0).reshape(2, 3)})
    return path


def test_round_trip_of_any_memory_layout(tmp_path):
    grid = np.arange(12, dtype=np.float32).reshape(3, 4)
    arrays = {
        "transposed": grid.T,
        "strided": grid[:, ::2],
        "big-endian": grid.astype(">f8"),
        "empty": grid[:0],
        "scalar": np.array(3),
        "flags": grid > 4,
    }
    write_model(tmp_path / "m", "Kind", {"best": np.inf, "loss": np.nan, "é": [1]}, arrays)
    _, kind, meta, restored = read_model(tmp_path / "m")
    assert kind == "Kind"
    np.testing.assert_equal(meta, {"best": np.inf, "loss": np.nan, "é": [1]})
    for name, array in arrays.items():
        np.testing.assert_array_equal(restored[name], array)
        assert restored[name].shape == array.shape and restored[name].flags.writeable


def test_every_truncation_and_every_altered_byte_is_refused(saved):
    whole = saved.read_bytes()
    for position in range(len(whole)):
        altered = bytearray(whole)
        altered[position] ^= 1
        for content in (whole[:position], altered):
            saved.write_bytes(content)
            with pytest.raises(ValueError, match=saved.name):
                read_model(saved)


def test_foreign_and_newer_files_are_named_as_such(saved, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(files, "FORMAT_VERSION", 99)
        write_model(saved, "Kind", {}, {})
    with pytest.raises(ValueError, match="version 99, newer"):
        read_model(saved)
    safetensors.numpy.save_file({"weights": np.ones(2)}, saved)
    with pytest.raises(ValueError, match="another program"):
        read_model(saved)
    saved.write_text("a,b\n1,2\n3,4\n")
    with pytest.raises(ValueError, match="not a safetensors file"):
        read_model(saved)


def through_json(value):
    return from_plain(json.loads(json.dumps(to_plain(value))))


@pytest.mark.parametrize(
    "value",
    [
        [None, True, 1, 1.0, "1", (1, (2,)), range(3), {"a"}, b"\xff", Decimal("1.10")],
        {0: 1.5, "tuple": [1], (1, 2): {}},
        [np.float32(0.1), np.float64(0.1), np.int8(3), np.str_("a"), np.True_],
        [datetime.date(2020, 1, 2), datetime.datetime(2020, 1, 2, 3)],
        np.array(["a", "bé"]),
        np.array(["a", 1, None], dtype=object),
        np.array([[True], [False]]),
        np.array([2**64 - 1], dtype=np.uint64),
        np.array(["2020-01-02T03:04:05.000000006", "NaT"], dtype="datetime64[ns]"),
    ],
)
def test_plain_values_keep_their_types(value):
    assert repr(through_json(value)) == repr(value)


def test_a_random_state_continues_where_it_was():
    generator = np.random.RandomState(0)
    generator.normal()
    assert through_json(generator).normal(size=3).tolist() == generator.normal(size=3).tolist()


def test_other_objects_are_refused():
    with pytest.raises(ValueError, match="cannot hold the function"):
        to_plain({"callback": through_json})
