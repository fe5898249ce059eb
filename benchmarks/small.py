"""The tabular defaults beside a cross-validated linear model, on small tables.

python benchmarks/small.py FOLDER     (the folder of accuracy.py)
"""

import sys
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn import compose, datasets, impute, preprocessing
from sklearn.linear_model import LogisticRegression, RidgeCV
from sklearn.model_selection import GridSearchCV, KFold, train_test_split
from sklearn.pipeline import make_pipeline
from tables import geometric, markdown, tables, test_loss

from rosenblatt import TabularClassifier, TabularRegressor


def one_hot(categorical):
    return compose.make_column_transformer(
        (preprocessing.OneHotEncoder(handle_unknown="ignore", max_categories=100), categorical),
        remainder=make_pipeline(impute.SimpleImputer(), preprocessing.StandardScaler()),
        sparse_threshold=0,
    )


def linear(regression):
    if regression:
        return RidgeCV(np.logspace(-2, 4, 13))
    return GridSearchCV(
        LogisticRegression(max_iter=300),
        {"C": np.logspace(-2, 2, 5)},
        scoring=lambda model, X, y: -test_loss(model, X, y, False),
        cv=KFold(4),
    )


def ratio(X, y, categorical, regression, splits=3, **sizes):
    """Our loss over the linear model's."""
    X = X.astype(dict.fromkeys(categorical, object)).fillna(dict.fromkeys(categorical, ""))
    X, ratios = X.astype(dict.fromkeys(categorical, str)), []
    for split in range(splits):
        train, test, y_train, y_test = train_test_split(X, y, random_state=split, **sizes)
        kind = TabularRegressor if regression else TabularClassifier
        models = [
            kind(categorical_features=categorical, random_state=0),
            make_pipeline(one_hot(categorical), linear(regression)),
        ]
        ours, theirs = (test_loss(m.fit(train, y_train), test, y_test, regression) for m in models)
        ratios.append(ours / theirs)
    return geometric(ratios)


def main(folder):
    warnings.simplefilter("ignore")
    for name in ("iris", "wine", "breast_cancer", "diabetes"):
        X, y = getattr(datasets, f"load_{name}")(return_X_y=True, as_frame=True)
        print(f"{name}: {ratio(X, y.to_numpy(), [], name == 'diabetes', 20, test_size=0.3):.3f}")
    results = pd.DataFrame()
    for entry, X, y in tables(Path(folder)):
        for rows in (100, 1000):
            task = (entry["categorical"], entry["task"] == "regression")
            results.loc[entry["name"], f"{rows} rows"] = ratio(
                X, y, *task, train_size=rows, test_size=1900
            )
    results.loc["**All**"] = geometric(results)
    print(markdown(results.map("{:.2f}".format)))


if __name__ == "__main__":
    main(sys.argv[1])
