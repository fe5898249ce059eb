from pathlib import Path

import pytest

from rosenblatt.model.atomic import replacing


def test_a_failure_leaves_the_old_file_and_nothing_else(tmp_path):
    target = tmp_path / "kept"
    target.write_text("old")
    with pytest.raises(KeyboardInterrupt), replacing(target) as temporary:
        temporary.write_text("half")
        raise KeyboardInterrupt
    assert target.read_text() == "old"
    assert list(tmp_path.iterdir()) == [target]


def test_permissions_are_those_of_an_ordinary_write(tmp_path):
    plain, new, private = tmp_path / "plain", tmp_path / "new", tmp_path / "private"
    plain.touch()
    private.touch(mode=0o600)
    for target in (new, private):
        with replacing(target) as temporary:
            temporary.write_text("text")
    assert new.stat().st_mode == plain.stat().st_mode
    assert private.stat().st_mode & 0o777 == 0o600


def test_a_link_is_written_through(tmp_path):
    (tmp_path / "link").symlink_to("real")
    with replacing(tmp_path / "link") as temporary:
        temporary.write_text("new")
    assert (tmp_path / "link").is_symlink()
    assert (tmp_path / "real").read_text() == "new"


def test_errors_name_the_path_given(tmp_path):
    with pytest.raises(FileNotFoundError, match="absent/out'"), replacing(tmp_path / "absent/out"):
        pass
    with pytest.raises(IsADirectoryError), replacing(tmp_path):
        pass


def refuse(self, target):
    """What Windows does when another program has the target open."""
    raise PermissionError(13, "Access is denied")


def test_finished_work_is_kept_when_the_target_is_open_elsewhere(tmp_path, monkeypatch):
    monkeypatch.setattr(Path, "replace", refuse)
    target = tmp_path / "out.csv.gz"
    target.write_text("old")
    for number in (2, 3):
        message = f"saved as .*out-{number}.csv.gz"
        with pytest.raises(PermissionError, match=message), replacing(target) as temporary:
            temporary.write_text(f"run {number}")
    with pytest.raises(PermissionError), replacing(target, rescue=False):
        pass
    found = {file.name: file.read_text() for file in tmp_path.iterdir()}
    assert found == {"out.csv.gz": "old", "out-2.csv.gz": "run 2", "out-3.csv.gz": "run 3"}


def test_finished_work_is_kept_when_nothing_can_be_renamed(tmp_path, monkeypatch):
    monkeypatch.setattr(Path, "replace", refuse)
    monkeypatch.setattr(Path, "rename", refuse)
    with pytest.raises(PermissionError) as refusal, replacing(tmp_path / "out") as temporary:
        temporary.write_text("new")
    assert refusal.value.strerror.endswith(f"saved as {temporary}")
    assert temporary.read_text() == "new"
