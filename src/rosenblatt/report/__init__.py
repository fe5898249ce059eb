"""Scores, explanations and the HTML page. Only `figures` and `page` import Matplotlib."""
