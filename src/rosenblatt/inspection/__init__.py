"""What a fitted model does with rows: its scores, and how it uses its columns."""
