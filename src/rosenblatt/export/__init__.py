"""ONNX export: fitted models, given as plain data, become graphs and then files."""
