"""Pictures of data, models and learning, drawn with Matplotlib.

Each function draws on ``ax`` (a new figure's, by default) and returns it; :func:`animate` returns
the animation. Where the data has more than two columns, ``columns`` chooses the two to show.
"""

from rosenblatt.plot.animation import animate
from rosenblatt.plot.curves import learning_curve
from rosenblatt.plot.decisions import decision_boundary, decision_regions, scatter
from rosenblatt.plot.explanations import explanation
from rosenblatt.plot.networks import hidden_units, network

__all__ = [
    "animate",
    "decision_boundary",
    "decision_regions",
    "explanation",
    "hidden_units",
    "learning_curve",
    "network",
    "scatter",
]
