"""Say what a file is when it is not an ORT profile."""

import re

from ortview.core.errors import OrtviewError

_BY_MAGIC = (
    (rb"PK\x03\x04", "a zip archive. Unpack it, and open the profile inside"),
    (rb"BZh\d|\xfd7zXZ|7z\xbc\xaf", "compressed with something other than gzip or zstd. Unpack it"),
    (rb"(?s).{257}ustar", "a tar archive. Unpack it, and open the profile inside"),
    (rb"PAR1", "a Parquet table"),
    (rb"SQLite format 3", "an SQLite database, perhaps from Nsight Systems"),
    (rb"\x89PNG|\xff\xd8\xff|%PDF", "a picture or a PDF"),
    (rb"\x93NUMPY", "a NumPy array"),
    (
        rb"(?s)\x08[\x01-\x1f][\x12\x1a\x22\x28\x32\x3a]|.{4}ORTM",
        "an ONNX model. To profile it, run `ortview record MODEL.onnx -o profile.json`",
    ),
    (rb"version https://git-lfs", "a Git LFS pointer. Fetch the file with `git lfs pull`"),
    (rb"(?i)\s*<(!doctype|html|\?xml)", "a web page. If you downloaded it, fetch the raw file"),
)
_BY_CONTENT = (
    (
        rb'"deviceProperties"|"cat": ?"(cpu_op|python_function)"|"aten::',
        "a PyTorch profiler (Kineto) trace. Open it in Perfetto",
    ),
    (rb'"cat":"runs"', "ortview's export for Perfetto. Open the profile that it was made from"),
    (rb"(?i)Event Identifier", "QNN's CSV after another program saved it. Open the original"),
    (rb'"latencyMs"', "trtexec's --exportTimes. Open the file from its --exportProfile"),
    (rb'"nbformat"|"cell_type"', "a Jupyter notebook"),
    (rb'"schema": ?\d.*"(budget|verdict)"', "ortview's own JSON output. Open the profile itself"),
    (
        rb'"traceEvents"|"ph" ?:',
        "a Chrome trace (Perfetto JSON) from another tool: it has no Session or Node events. "
        "Open it in Perfetto",
    ),
    (rb"\A\s*[\[{]", "JSON of some other kind: it has no Session or Node events"),
    (rb"\x00", "binary data"),
    (rb"\A[^\n]*[,;\t][^\n]*\n[^\n]*[,;\t]", "a CSV table"),
)


def refusal(name: str, start: bytes) -> OrtviewError:
    """The error for a file with no ORT events, given its first bytes."""
    content = start.removeprefix(b"\xef\xbb\xbf").strip()
    if not content:
        return OrtviewError(
            f"{name} is empty. If ONNX Runtime wrote it, profiling never ended: call "
            "session.end_profiling(), or let the process exit normally. If another tool wrote it, "
            "that tool did not finish."
        )
    if re.fullmatch(rb"\[\s*\]", content):
        return OrtviewError(f"{name} holds no events. Run the model before profiling ends.")
    if re.fullmatch(rb'\[\s*(\{("c?a?t?"? ?(: ?("?[^\n]*))?)?)?', content) and b"}}" not in content:
        return OrtviewError(
            f"{name} is cut off before the end of its first event. Record it again."
        )
    kinds = [kind for magic, kind in _BY_MAGIC if re.match(magic, start)]
    kinds += [kind for sign, kind in _BY_CONTENT if re.search(sign, content, re.DOTALL)]
    kind = kinds[0] if kinds else "plain text with no profile events in it"
    return OrtviewError(f"{name} is not an ONNX Runtime profile. It looks like {kind}.")
