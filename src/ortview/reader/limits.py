"""Sizes past which a file is refused. Each is far above what ORT writes."""

EVENTS = 20_000_000  # ORT stops at 1,000,000 host events a file
EVENT_BYTES = 32 << 20
CALL_DEPTH = 100
WORKERS = 4_096
DECOMPRESSED_BYTES = 64 << 30
TIME_US = 1 << 53  # 285 years, and exact as a float
LAYER_FILE_BYTES = 256 << 20
