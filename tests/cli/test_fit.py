from pathlib import Path

import numpy as np
import polars as pl
import pytest
from sklearn.base import clone

from rosenblatt import load
from rosenblatt.estimators import plain


def test_fit_shows_columns_and_ends_with_a_score_beside_the_baseline(command):
    result = command("fit houses.csv --target price --ignore dear")
    assert "near-unique text" in result.err
    assert "'price': regression" in result.err
    assert "guessing the mean" in result.out
    [line] = [line for line in result.out.splitlines() if "RMSE" in line]
    rmse, baseline = map(float, line.split()[1:3])
    assert rmse == pytest.approx(load("houses.safetensors").validation_loss_, rel=1e-3)
    assert rmse < baseline / 4
    assert baseline == pytest.approx(pl.read_csv("houses.csv")["price"].std(), rel=0.25)


def test_the_default_name_is_never_replaced_but_a_named_one_is(command):
    Path("houses.safetensors").write_text("mine")
    assert "--out houses.safetensors" in command.refusal("fit houses.csv --target price")
    assert Path("houses.safetensors").read_text() == "mine"
    command("fit houses.csv --target price --out houses.safetensors")
    assert load("houses.safetensors").n_features_in_ == 5


def test_the_seed_alone_decides_the_model(command):
    for name, options in {"a": "--jobs 1", "b": "--jobs 2", "c": "--seed 1"}.items():
        command(f"fit houses.csv --target price --out {name} {options}")
    a, b, c = (command(f"predict {name} new.csv").out for name in "abc")
    assert a == b != c


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ("--target prise", "Did you mean 'price'"),
        ("--target ref", "'ref' looks like an ID"),
        ("--target town --task regression", "houses.csv, line 2"),
        ("--target price --task classification", "--task regression"),
        ("--target price --ignore price", "cannot be in --ignore"),
        ("--target price --target area", "one --target"),
        ("--target price --hidden 8", "--hidden applies only to --model mlp"),
        ("--target price --model mlp --hidden 8,x", "such as 64,64"),
        ("--target price --model perceptron", "is for classes"),
        ("--target price --weight noise", "column 'noise': a weight must be"),
        ("--target price --time-limit 0", "positive number of seconds"),
        ("--target price --repot r.html", "did you mean --report?"),
        ("--target price --out nowhere/m", "nowhere/m: No such file"),
        ("--target price --out models/", "needs the name of a file"),
        ("--target price --report .", "A folder stands"),
        ("--target price --out x --report ./x", "Two outputs"),
        ("", "--target"),
    ],
)
def test_a_mistake_is_one_message_and_writes_nothing(command, options, expected):
    assert expected in command.refusal(f"fit houses.csv {options}")
    assert sorted(path.name for path in Path().iterdir()) == ["houses.csv", "new.csv"]


def test_rows_without_a_target_or_a_weight_are_counted_and_have_no_effect(command, houses):
    houses = houses.select("area", "town", "price", w=1)
    extra = [houses[:3].with_columns(price=None), houses[:2].with_columns(price=1e9, w=0)]
    pl.concat([houses, *extra], how="vertical_relaxed").write_csv("more.csv")
    houses.write_csv("clean.csv")
    messages = command("fit more.csv --target price --weight w").err
    assert "3 rows with an empty target (first: more.csv, line 402)" in messages
    assert "2 rows of zero weight" in messages
    command("fit clean.csv --target price --weight w")
    more, clean = (command(f"predict {n}.safetensors new.csv").out for n in ("more", "clean"))
    assert more == clean


def test_groups_take_away_the_reward_for_memorising(command):
    rng = np.random.default_rng(0)
    people = pl.DataFrame(rng.normal(size=(40, 9)), [*"abcdefgh", "y"]).with_row_index("person")
    pl.concat([people] * 15).with_columns(pl.col("a") + rng.normal(0, 0.01, 600)).write_csv(
        "visits.csv"
    )
    command("fit visits.csv --target y --ignore person --out mixed")
    command("fit visits.csv --target y --group person --out apart")
    assert load("apart").validation_score_ < 0.4 < 0.8 < load("mixed").validation_score_


def test_column_options_take_lists_and_names_with_commas(command, houses):
    houses.rename({"noise": "a,b"}).with_row_index("id").write_csv("t.csv")
    command("fit t.csv --target price --ignore dear,town --ignore a,b --use id --categorical area")
    kinds = {column.name: column.kind for column in load("t.safetensors").schema_.used}
    assert kinds == {"id": "number", "area": "category"}


def test_a_leak_is_pointed_out(command, houses):
    assert "nearly determines" not in command("fit houses.csv --target price --use ref").err
    houses.with_columns(tax=pl.col("price").sqrt()).write_csv("leaky.csv")
    assert "'tax' alone nearly determines" in command("fit leaky.csv --target price").err


def test_a_missing_marker_among_labels_is_a_class_until_declared(command, houses):
    houses.with_columns(pl.col("town").replace("east", "NA")).write_csv("t.csv")
    assert "'NA' is taken as a class" in command("fit t.csv --target town").err
    command("fit t.csv --target town --missing NA --out m")
    assert load("m").classes_.tolist() == ["north", "south"]


def test_terminal_codes_and_markup_in_names_stay_text(command, houses):
    houses.rename({"area": "[/bold]\x1b[2J", "town": "[red]町"}).write_parquet("t.parquet")
    messages = command("fit t.parquet --target price").err
    assert r"[/bold]\x1b[2J" in messages
    assert "[red]町" in messages
    assert "\x1b[2J" not in messages


@pytest.mark.parametrize(
    ("model", "target", "ignore", "measure"),
    [
        ("perceptron", "dear", "price", "accuracy"),
        ("perceptron", "kind", "price", "accuracy"),
        ("mlp --hidden 16,16", "dear", "price", "accuracy"),
        ("mlp --hidden 16,16", "kind", "price", "accuracy"),
        ("mlp --hidden 16,16", "price", "dear", "r2"),
    ],
)
def test_plain_models_learn_and_load(command, model, target, ignore, measure):
    for name in ("houses.csv", "new.csv"):
        pl.read_csv(name).with_columns(kind=pl.col("town").str.to_uppercase()).write_csv(name)
    command(f"fit houses.csv --target {target} --ignore {ignore} --model {model} --report r.html")
    scored = command("evaluate houses.safetensors new.csv --json").json()[measure]
    new, fitted = pl.read_csv("new.csv"), load("houses.safetensors")
    assert scored == pytest.approx(fitted.score(new, new[target]))
    assert scored > 0.9
    assert fitted.validation_score_ == pytest.approx(scored, abs=0.1)
    columns = command("predict houses.safetensors new.csv").table().columns
    assert (len(columns) > 1) == (model != "perceptron" and measure == "accuracy")


@pytest.mark.parametrize("seed", range(3))
def test_a_plain_model_never_holds_out_a_whole_class(command, houses, seed):
    houses.with_columns(shop="town").write_csv("t.csv")
    command(f"fit t.csv --target town --group shop --model perceptron --seed {seed}")
    assert load("t.safetensors").classes_.tolist() == ["east", "north", "south"]
    assert command("predict t.safetensors t.csv").table().height == 400


def test_odd_parquet_columns(command, houses):
    houses.with_columns(tags=pl.concat_list("town")).rename({"area": ""}).write_parquet("t.parquet")
    assert "'tags'" in command.refusal("fit t.parquet --target price --group tags")
    command("fit t.parquet --target price --ignore tags,dear")
    assert command("evaluate t.safetensors t.parquet --json").json()["r2"] > 0.9
    assert "is a model, not a table" in command.refusal("predict t.safetensors t.safetensors")


def test_a_perceptron_learns_a_whole_truth_table(command):
    Path("nand.csv").write_text("a,b,y\n0,0,1\n0,1,1\n1,0,1\n1,1,0\n")
    assert (
        "too few rows" in command("fit nand.csv --target y --model perceptron --report r.html").out
    )
    assert command("predict nand.safetensors nand.csv").out.split() == ["prediction", *"1110"]


def test_an_absurd_one_hot_size_is_refused(command, monkeypatch):
    monkeypatch.setattr(plain, "_MOST_CELLS", 1000)
    assert "--ignore 'town'" in command.refusal("fit houses.csv --target price --model mlp")


def test_published_files_get_their_task_and_their_leaks_named(command, shared_data):
    table = shared_data / "as-published" / "bechdel_movies.csv"
    messages = command(f"fit {table} --target binary").err
    assert "classification into 2 classes" in messages
    assert "Each of 'test', 'clean_test', 'code' alone" in messages


@pytest.mark.parametrize("option", ["mlp --hidden 7,5", "perceptron"])
def test_a_plain_model_refits_as_what_it_is(command, houses, option):
    command(f"fit houses.csv --target dear --ignore price --model {option}")
    model = load("houses.safetensors")
    shapes = model.model_.members[0].shapes()
    [member] = clone(model).fit(houses.drop("dear"), houses["dear"]).model_.members
    assert member.shapes() == shapes
