"""Profile programs that use ONNX Runtime through its C API, on Linux."""
