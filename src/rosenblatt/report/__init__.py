"""The HTML page. It imports Matplotlib, so the layers above import it only when asked."""
