"""What is known of ONNX Runtime: providers, ops, the names that it makes, session settings.

Nothing here imports it.
"""
