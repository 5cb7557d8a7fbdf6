"""The ONNX model behind a profile. Only this package imports onnx, and only when asked."""
