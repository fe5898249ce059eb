"""Reading files, typing their columns, and encoding them as numbers."""
