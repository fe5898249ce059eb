"""One module per file format. Each yields a file's rows in blocks, before any typing of text."""
