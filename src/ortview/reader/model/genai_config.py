"""What the configuration of an onnxruntime-genai model says about its decoder."""

import json
from contextlib import suppress
from pathlib import Path
from typing import Any

CONFIG_FILE = "genai_config.json"
# The sizes that genai's model builder leaves symbolic, and the keys that have them.
_KEY_OF_DIMENSION = {"kv_cache_dim": "head_size", "num_kv_heads": "num_key_value_heads"}


def is_genai_folder(path: Path) -> bool:
    return (path / CONFIG_FILE).is_file()


def decoder_of(folder: Path) -> dict[str, Any]:
    """Empty if there is no such configuration."""
    with suppress(OSError, ValueError, KeyError, TypeError):
        return dict(json.loads((folder / CONFIG_FILE).read_bytes())["model"]["decoder"])
    return {}


def stated_sizes(model: Path | None) -> dict[str, int]:
    decoder = decoder_of(model.parent) if model else {}
    return {dim: decoder[key] for dim, key in _KEY_OF_DIMENSION.items() if key in decoder}
