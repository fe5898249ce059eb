import os
import signal
import subprocess
import sys

import polars as pl
import pytest

from rosenblatt.cli import files, main

COMMAND = [sys.executable, "-m", "rosenblatt"]
ROWS = "".join(f"r{n},{n * 37 % 100 / 7},{int(n * 37 % 100 > 50)}\n" for n in range(100))


@pytest.fixture
def model(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "t.csv").write_text("ref,x,y\n" + ROWS + "lost,1\n" + "last,2,0\n")
    assert main(["fit", "t.csv", "--target", "y", "--model", "perceptron", "--skip-ragged"]) == 0
    return "t.safetensors"


def test_predictions_that_lack_ragged_rows_must_carry_a_key(model, capsys):
    predict = ["predict", model, "t.csv", "--skip-ragged", "--out", "p.xlsx"]
    assert main(predict) == 1
    assert "Add --keep" in capsys.readouterr().err
    assert main([*predict, "--keep", "ref"]) == 0
    assert pl.read_excel("p.xlsx")["ref"].to_list()[-2:] == ["r99", "last"]


def test_an_output_that_is_open_elsewhere_is_refused_before_the_work(tmp_path, monkeypatch):
    def locked(path, mode):
        raise PermissionError(13, "Permission denied")

    (tmp_path / "p.csv").write_text("old")
    files.check_outputs([str(tmp_path / "p.csv")], [])
    monkeypatch.setattr(files, "open", locked, raising=False)
    with pytest.raises(ValueError, match=r"Another program has .*p\.csv open"):
        files.check_outputs([str(tmp_path / "p.csv")], [])
    assert (tmp_path / "p.csv").read_text() == "old"


@pytest.mark.skipif(os.name != "posix", reason="needs SIGHUP")
@pytest.mark.parametrize("nohup", [False, True])
def test_a_closed_terminal_leaves_nothing_behind(model, tmp_path, nohup):
    (tmp_path / "tmp").mkdir()
    before = set(tmp_path.rglob("*"))
    with subprocess.Popen(
        [*COMMAND, "predict", model, "-", "--out", "p.csv"],
        stdin=subprocess.PIPE,
        env=os.environ | {"TMPDIR": str(tmp_path / "tmp")},
        preexec_fn=lambda: signal.signal(
            signal.SIGHUP, signal.SIG_IGN if nohup else signal.SIG_DFL
        ),
    ) as process:
        # More than a pipe holds, so this returns only once the command is reading.
        process.stdin.write(("ref,x,y\n" + ROWS * 200).encode())
        assert list((tmp_path / "tmp").iterdir())
        process.send_signal(signal.SIGHUP)
    assert process.returncode == (0 if nohup else 128 + signal.SIGHUP)
    assert set(tmp_path.rglob("*")) - before == ({tmp_path / "p.csv"} if nohup else set())
