"""The command as a process, and the smaller subcommands."""

import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import polars as pl
import pytest

COMMAND = [sys.executable, "-m", "rosenblatt"]
posix = pytest.mark.skipif(os.name != "posix", reason="needs POSIX links, signals and limits")


def imported(*words):
    line = [sys.executable, "-X", "importtime", *COMMAND[1:], *words]
    log = subprocess.run(line, capture_output=True, text=True, check=True).stderr
    return {entry.rpartition("|")[2].strip() for entry in log.splitlines()}


def test_help_imports_nothing_heavy():
    modules = imported("fit", "--help")
    assert "argparse" in modules
    assert not modules & {"numpy", "polars", "rich", "llvmlite"}


@pytest.mark.parametrize("name", ["predict", "evaluate"])
def test_using_a_table_model_needs_no_scikit_learn(classifier, name):
    modules = imported(name, classifier, "new.csv")
    assert "polars" in modules
    assert not modules & {"sklearn", "scipy", "matplotlib", "pandas"}


@posix
def test_no_output_replaces_an_input(command, regressor):
    os.symlink("houses.csv", "soft.csv")
    os.link("houses.csv", "hard.csv")
    os.symlink(regressor, "model.onnx")
    os.mkdir("parts")
    pl.read_csv("new.csv").write_parquet("parts/0.parquet")
    os.link("parts/0.parquet", "part.parquet")
    before = {path: path.read_bytes() for path in Path().rglob("*.*")}
    for line in (
        "fit houses.csv --target price --out ./houses.csv",
        "fit houses.csv --target price --report soft.csv",
        f"predict {regressor} soft.csv --out hard.csv",
        f"predict {regressor} new.csv --out {regressor}",
        f"predict {regressor} parts --out parts/1.parquet",
        f"predict {regressor} parts --out part.parquet",
        f"evaluate {regressor} new.csv --report {regressor}",
        f"export {regressor} model.onnx",
    ):
        assert "would change the input" in command.refusal(line)
    with open("new.csv") as table:
        line = [*COMMAND, "predict", regressor, "-", "--out", "new.csv"]
        assert b"standard input" in subprocess.run(line, stdin=table, capture_output=True).stderr
    assert {path: path.read_bytes() for path in Path().rglob("*.*")} == before


@posix
def test_a_closed_pipe_is_silent(regressor):
    reading, writing = os.pipe()
    os.close(reading)
    line = [*COMMAND, "predict", regressor, "new.csv"]
    done = subprocess.run(line, stdout=writing, stderr=subprocess.PIPE)
    os.close(writing)
    assert (done.returncode, done.stderr) == (141, b"")


@posix
@pytest.mark.parametrize("out", ["p.csv", "p.parquet"])
def test_a_full_disk_keeps_the_earlier_file(regressor, out):
    Path(out).write_text("earlier")
    before = set(Path().iterdir())
    line = [*COMMAND, "predict", regressor, "new.csv", "--out", out]
    done = subprocess.run(["sh", "-c", 'ulimit -f 1; "$@"', "sh", *line], capture_output=True)
    assert done.returncode == 1
    [message] = done.stderr.decode().splitlines()
    assert out in message
    assert "File too large" in message
    assert (Path(out).read_text(), set(Path().iterdir())) == ("earlier", before)


@posix
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupted_prediction_leaves_nothing_behind(regressor, number):
    Path("p.csv").write_text("earlier")
    before = set(Path().iterdir())
    line = [*COMMAND, "predict", regressor, "-", "--out", "p.csv"]
    with subprocess.Popen(
        line,
        stdin=subprocess.PIPE,
        stderr=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        # More than a pipe holds, so this returns only once the command is reading.
        process.stdin.write(b"area,town,noise\n" + b"1,north,2\n" * 200_000)
        assert set(Path().iterdir()) > before
        time.sleep(0.1)
        process.send_signal(number)
        assert b"Traceback" not in process.communicate()[1]
    assert process.returncode == 128 + number
    assert (Path("p.csv").read_text(), set(Path().iterdir())) == ("earlier", before)


def test_inspect_a_table(command):
    Path("t.csv").write_text(
        "Title\n\nday;sum;same\n31.01.2024;1,5;a\n01.02.2024;NA;a\n02.02.2024;2;a"
    )
    result = command("inspect t.csv --json").json()
    assert result["rows"] == 3
    assert [(c["name"], c["type"], c["missing"]) for c in result["columns"]] == [
        ("day", "date", 0),
        ("sum", "number", 1),
        ("same", "ignored", 0),
    ]
    assert "1.5 to 2; decimal comma" in command("inspect t.csv").out
    assert "'dear': classification" in command("inspect houses.csv --target dear").out
    assert "absent.csv: No such file" in command.refusal("inspect absent.csv")


def test_inspect_lists_every_problem_and_goes_on(command):
    rows = [f"0{n % 9 + 1}/02/2024,{n * n / 4},1" for n in range(30)]
    Path("t.csv").write_text("\n".join(["day,size,y", *rows, "short,row"]) + "\n")
    result = command("inspect t.csv --target y --json").json()
    ragged, date, target = result["problems"]
    assert "line 32" in ragged and "--skip-ragged" in ragged
    assert "--date-order" in date and "nothing to learn" in target
    assert [column["type"] for column in result["columns"][:2]] == ["ignored", "number"]
    assert "for 3 problems" in command("inspect t.csv --target y").out
    assert not command("inspect t.csv --skip-ragged --date-order dmy --json").json()["problems"]


def test_inspect_a_model(command, classifier):
    result = command(f"inspect {classifier} --json").json()
    assert (result["target"], result["classes"], result["rows"]) == ("dear", ["No", "Yes"], 400)
    assert "commonest class" in command(f"inspect {classifier}").out
    Path(classifier).write_bytes(Path(classifier).read_bytes()[:-9])
    assert "truncated" in command.refusal(f"inspect {classifier}")


@pytest.mark.parametrize("options", ["", "--model perceptron", "--model mlp --hidden 8"])
def test_export(command, options):
    runtime = pytest.importorskip("onnxruntime")
    command(f"fit houses.csv --target dear --ignore price --out m {options}")
    command("export m m.onnx")
    new, session = pl.read_csv("new.csv"), runtime.InferenceSession("m.onnx")
    inputs = {entry.name: new[entry.name].to_numpy()[:, None] for entry in session.get_inputs()}
    [labels] = session.run(["label"], inputs)
    assert labels.ravel().tolist() == command("predict m new.csv").table()["prediction"].to_list()


def test_the_demo_runs_the_main_job_in_a_folder_of_its_own(command):
    os.mkdir("rosenblatt-demo")
    command("demo")
    assert not os.listdir("rosenblatt-demo")
    assert Path("rosenblatt-demo-2/report.html").exists()
    out = pl.read_csv("rosenblatt-demo-2/predictions.csv")
    assert (out["prediction"] == out["diagnosis"]).mean() > 0.9


def test_an_experiment_gets_its_options(command):
    assert "12" in command("demo perceptron --points 12 --out pictures").out.splitlines()[0]
    assert list(Path("pictures").glob("*.png"))
    assert "applies only" in command.refusal("demo xor --points 12")
