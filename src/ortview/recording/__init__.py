"""Run models. Only this package imports onnxruntime, and mostly in a child process.

The child imports `in_child` and `child`, so those must not import polars or onnx.
"""
