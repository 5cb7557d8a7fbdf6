"""A small language model in the form that onnxruntime-genai's model builder writes."""

import json

import numpy as np
import onnx
import onnx_models
from onnx_models import INT64

WIDTH, HEADS, VOCABULARY, LAYERS = 256, 4, 256, 2
HEAD = WIDTH // HEADS


def _int4_product(b, name, x, size_in, size_out):
    random = np.random.default_rng(len(b.nodes))
    packed = b.constant(random.integers(0, 256, (size_out, size_in // 32, 16), np.uint8))
    scales = b.constant(random.normal(0, 0.02, size_out * size_in // 32).astype(np.float32))
    sizes = {"K": size_in, "N": size_out, "bits": 4, "block_size": 32}
    return b.add("MatMulNBits", name, x, packed, scales, domain="com.microsoft", **sizes)


def _model():
    b = onnx_models.Builder()
    ids = b.input("input_ids", ["batch_size", "sequence_length"], INT64)
    mask = b.input("attention_mask", ["batch_size", "total_sequence_length"], INT64)
    lengths = b.add("ReduceSum", "/mask/Sum", mask, b.constant([1]), keepdims=0)
    last = b.add("Cast", "/mask/Cast", b.add("Sub", "/mask/Sub", lengths, b.constant(1)), to=6)
    total = b.add("Gather", "/mask/Gather", b.add("Shape", "/mask/Shape", mask), b.constant(1))
    total = b.add("Cast", "/mask/Total", total, to=6)
    x, outputs = b.add("Gather", "/embed/Gather", b.weight(VOCABULARY, WIDTH), ids), []
    for layer in range(LAYERS):
        path, shape = (
            f"/layers.{layer}",
            ["batch_size", HEADS, "past_sequence_length", "kv_cache_dim"],
        )
        normal = b.add("LayerNormalization", f"{path}/norm", x, b.constant(np.ones(WIDTH, "f")))
        parts = [_int4_product(b, f"{path}/{part}", normal, WIDTH, WIDTH) for part in "qkv"]
        pasts = [b.input(f"past_key_values.{layer}.{part}", shape) for part in ("key", "value")]
        heads = {"num_heads": HEADS, "kv_num_heads": HEADS, "domain": "com.microsoft"}
        mixed = b.add("GroupQueryAttention", f"{path}/attn", *parts, *pasts, last, total, **heads)
        b.nodes[-1].output.extend(f"present.{layer}.{part}" for part in ("key", "value"))
        outputs += [
            (name, [*shape[:2], "total_sequence_length", shape[3]])
            for name in b.nodes[-1].output[1:]
        ]
        up = _int4_product(b, f"{path}/up", b.add("Add", f"{path}/Add", x, mixed), WIDTH, 8 * WIDTH)
        x = _int4_product(b, f"{path}/down", b.add("Tanh", f"{path}/Tanh", up), 8 * WIDTH, WIDTH)
    _int4_product(b, "/lm_head", x, WIDTH, VOCABULARY)
    b.nodes[-1].output[0] = "logits"
    model = onnx.load_model_from_string(b.model())
    del model.graph.value_info[:]
    for name, dims in [("logits", ["batch_size", "sequence_length", VOCABULARY]), *outputs]:
        model.graph.output.append(onnx.helper.make_tensor_value_info(name, 1, dims))
    return model.SerializeToString()


def _tokenizer():
    """One token for each byte, in GPT-2's spelling."""
    printable = [*range(33, 127), *range(161, 173), *range(174, 256)]
    others = [byte for byte in range(256) if byte not in printable]
    vocabulary = {chr(byte): byte for byte in printable}
    vocabulary |= {chr(256 + n): byte for n, byte in enumerate(others)}
    by_bytes = {"type": "ByteLevel", "add_prefix_space": False, "trim_offsets": True}
    model = {"type": "BPE", "vocab": vocabulary, "merges": []}
    return {"added_tokens": [], "pre_tokenizer": by_bytes, "decoder": by_bytes, "model": model}


def write(folder):
    decoder = {
        "filename": "model.onnx",
        "session_options": {"provider_options": []},
        "head_size": HEAD,
        "hidden_size": WIDTH,
        "num_attention_heads": HEADS,
        "num_key_value_heads": HEADS,
        "num_hidden_layers": LAYERS,
        "inputs": {
            "input_ids": "input_ids",
            "attention_mask": "attention_mask",
            "past_key_names": "past_key_values.%d.key",
            "past_value_names": "past_key_values.%d.value",
        },
        "outputs": {
            "logits": "logits",
            "present_key_names": "present.%d.key",
            "present_value_names": "present.%d.value",
        },
    }
    model = {"type": "llama", "context_length": 512, "vocab_size": VOCABULARY, "decoder": decoder}
    model |= {"bos_token_id": 0, "eos_token_id": 0, "pad_token_id": 0}
    search = {"max_length": 512, "past_present_share_buffer": True}
    special = dict.fromkeys(("bos_token", "eos_token", "unk_token"), "\u0100")
    folder.mkdir()
    (folder / "model.onnx").write_bytes(_model())
    for name, content in {
        "genai_config.json": {"model": model, "search": search},
        "tokenizer.json": _tokenizer(),
        "tokenizer_config.json": {"tokenizer_class": "GPT2Tokenizer", **special},
    }.items():
        (folder / name).write_text(json.dumps(content))
    return folder
