"""Make a rewritten model. This runs in a worker, since the tools can crash."""

from collections import Counter
from pathlib import Path

from ortview.candidates.candidate import Rewrite, RewriteInputs
from ortview.capture.workload import Model
from ortview.core import strings
from ortview.core.errors import OrtviewError
from ortview.ort import ops

MARK = "ortview.changes"
# Before this version, every weight was listed as an input, and none of them could be fed.
_IR_WITH_OPTIONAL_INPUTS = 4


def rewrite_model(
    model: Model, rewrites: dict[str, Rewrite], inputs: RewriteInputs, path: Path
) -> tuple[bool, tuple[str, ...]]:
    """Returns whether anything changed, and which inputs are gone. The model is always written."""
    from ortview.model.files import read_model, write_model

    proto = read_model(model)

    def outline() -> tuple[Counter[tuple[object, ...]], list[str]]:
        """Tools rename and reorder freely, so this has only what changes how a node runs."""
        types = {tensor.name: tensor.data_type for tensor in proto.graph.initializer}
        nodes = Counter(
            (
                node.op_type,
                *(types.get(name) for name in node.input if node.op_type in ops.CONVERSIONS),
                *(setting.i for setting in node.attribute if setting.name == "accuracy_level"),
            )
            for node in proto.graph.node
            if node.op_type != "Constant"
        )
        return nodes, [value.name for value in proto.graph.input]

    before, could_feed_weights = outline(), proto.ir_version >= _IR_WITH_OPTIONAL_INPUTS
    for name, rewrite in rewrites.items():
        try:
            proto = rewrite(proto, inputs)
        except Exception as error:  # other people's tools, on any model
            cause = strings.head(" ".join(str(error).split()), 200)
            raise OrtviewError(
                f"The rewrite {name} raised {type(error).__name__}: {cause}"
            ) from error
    marks = [entry for entry in proto.metadata_props if entry.key == MARK]
    entry = marks[0] if marks else proto.metadata_props.add(key=MARK)
    entry.value = " ".join([*entry.value.split(), *rewrites])
    after = outline()
    try:
        write_model(proto, path)
    except OSError as error:
        raise OrtviewError(f"Cannot write a temporary model: {error.strerror}") from error
    removed = [name for name in before[1] if name not in after[1] and could_feed_weights]
    return after != before, tuple(removed)
