import numpy as np
import pytest

from rosenblatt.tables.markers import find_marker, marker_notes
from rosenblatt.tables.reading import read_table, read_typed
from rosenblatt.tables.sources.base import ReadOptions

READINGS = np.linspace(1, 12, 50)


@pytest.mark.parametrize(
    ("others", "found"),
    [
        ([-200] * 4 + [np.nan], ("-200", 4)),
        ([9999] * 3, ("9999", 3)),
        ([65535] * 3, ("65535", 3)),
        ([9999], None),
        ([20] * 9, None),
        ([], None),
    ],
)
def test_a_marker_repeats_and_stands_far_from_the_rest(others, found):
    assert find_marker([*READINGS, *others]) == found


def test_zeros_labels_and_two_values_are_no_markers():
    columns = {"a": [0] * 9 + [*READINGS + 900], "b": ["x"] * 9, "c": [1, 999] * 9}
    assert marker_notes(columns) == []


def test_a_file_s_notes_name_the_target_first_and_the_option_silences_them(tmp_path):
    rows = [f"{x},{x * 900},{x}\n" for x in READINGS] + ["-200,-200,-200\n"] * 3
    (path := tmp_path / "t.csv").write_text("a,wide,y\n" + "".join(rows))
    target, inputs = read_typed(path, target="y").notes
    assert target.startswith("The target 'y' is -200 in 3 rows")
    assert "of 'a', 'wide', in 6 cells" in inputs
    assert read_typed(path, ReadOptions(missing=["-200"])).notes == []
    assert read_table(path, missing=["-200"])["y"].null_count() == 3
