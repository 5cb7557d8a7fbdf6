"""Make a rewritten model. This runs in a child process, since the tools can crash."""

from collections import Counter
from pathlib import Path

from ortview.candidates.candidate import Rewrite
from ortview.capture.workload import Feeds, Model
from ortview.core import strings
from ortview.core.errors import OrtviewError

MARK = "ortview.changes"


def rewrite_model(model: Model, rewrites: dict[str, Rewrite], feeds: Feeds, path: Path) -> bool:
    """Whether anything changed. The model is written even if not."""
    from ortview.model.files import read_model, write_model

    proto = read_model(model)

    def outline() -> tuple[Counter[str], int]:
        ops = Counter(node.op_type for node in proto.graph.node if node.op_type != "Constant")
        return ops, len(proto.graph.input)

    before = outline()
    for name, rewrite in rewrites.items():
        try:
            proto = rewrite(proto, feeds)
        except Exception as error:  # other people's tools, on any model
            cause = strings.head(" ".join(str(error).split()), 200)
            raise OrtviewError(
                f"The rewrite {name} raised {type(error).__name__}: {cause}"
            ) from error
    marks = [entry for entry in proto.metadata_props if entry.key == MARK]
    entry = marks[0] if marks else proto.metadata_props.add(key=MARK)
    entry.value = " ".join([*entry.value.split(), *rewrites])
    write_model(proto, path)
    return outline() != before
