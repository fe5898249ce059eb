"""The playground: one page on which a perceptron or a network learns, live.

``settings``, ``table``, ``problem`` and ``run`` are the experiment, and need no Bokeh. ``page``
joins them to the controls and the views, and ``serving`` puts that on a loopback port.
"""

from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

from rosenblatt.interactive.table import Table, two_columns

if TYPE_CHECKING:
    from rosenblatt.interactive.serving import Playground

__all__ = ["playground", "two_columns"]


def playground(X: Any = None, y: Any = None, *, port: int = 0) -> Playground:
    """Start the playground in the background, on made-up data or on your own.

    Parameters
    ----------
    X : array, sparse matrix or data frame of shape (n_samples, n_features), optional
        The page offers any two of its numeric columns.
    y : array-like of shape (n_samples,), optional
        Up to eight classes, or numbers to regress.
    port : int, default=0
        The loopback port to listen on. By default, any free one.

    Returns
    -------
    Playground
        Shows the page when it is the value of a notebook cell. It has the page's ``url``,
        ``open()`` to show that in a browser, ``wait()`` to keep a script alive, and ``stop()``.
    """
    if (X is None) != (y is None):
        raise ValueError("The playground takes both X and y, or neither.")
    return serve(None if X is None else Table(X, y), port)


def serve(table: Table | None, port: int) -> Playground:
    if find_spec("bokeh") is None:
        raise ImportError("The playground needs Bokeh: pip install 'rosenblatt[playground]'")
    from rosenblatt.interactive.serving import Playground

    return Playground(table, port)
