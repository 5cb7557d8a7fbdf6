"""Tools that the rewrites share, and how a rewrite is applied. This runs in a worker."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from ortview.core import strings
from ortview.core.errors import OrtviewError
from ortview.core.ort import ops
from ortview.core.trace import Array
from ortview.recording.model.session_process import Model
from ortview.tuning.candidates.candidate import Rewrite, RewriteInputs

if TYPE_CHECKING:
    from onnx import GraphProto, ModelProto, NodeProto

MARK = "ortview.changes"
CONSTANT_WEIGHTS = "constant-weights"
# Before this version, every weight was listed as an input, and none of them could be fed.
_IR_WITH_OPTIONAL_INPUTS = 4


def every_node(graph: GraphProto) -> Iterator[NodeProto]:
    for node in graph.node:
        yield node
        for attribute in node.attribute:
            if attribute.HasField("g"):
                yield from every_node(attribute.g)


def replace_all(field: Any, items: Iterable[Any]) -> None:
    """Give one of a message's repeated fields new items, which may include its old ones."""
    items = list(items)
    del field[:]
    field.extend(items)


def with_weights_as_initializers(model: ModelProto) -> ModelProto:
    """Move weights out of Constant nodes, where Paddle puts them and most tools overlook them."""
    kept = []
    for node in model.graph.node:
        if node.op_type == "Constant" and node.attribute[0].name == "value":
            model.graph.initializer.append(node.attribute[0].t)
            model.graph.initializer[-1].name = node.output[0]
        else:
            kept.append(node)
    replace_all(model.graph.node, kept)
    return model


def with_opset(model: ModelProto, least: int) -> ModelProto:
    import onnx.inliner

    versions = [one.version for one in model.opset_import if one.domain in ("", "ai.onnx")]
    if max(versions, default=0) >= least:
        return model
    if model.functions:  # the converter would drop them
        model = onnx.inliner.inline_local_functions(model)
    converted: ModelProto = onnx.version_converter.convert_version(model, least)
    needed = onnx.helper.find_min_ir_version_for(converted.opset_import, ignore_unknown=True)
    converted.ir_version = max(converted.ir_version, needed)
    return converted


class Constants:
    """A model's initializers. Several nodes may share one, so a change makes a copy."""

    def __init__(self, model: ModelProto) -> None:
        self._graph = with_weights_as_initializers(model).graph
        self._by_name = {tensor.name: tensor for tensor in self._graph.initializer}

    def get(self, node: NodeProto, position: int) -> Array | None:
        from onnx import numpy_helper

        if position >= len(node.input) or node.input[position] not in self._by_name:
            return None
        values: Array = numpy_helper.to_array(self._by_name[node.input[position]])
        return values

    def add(self, values: Any) -> str:
        from onnx import numpy_helper

        name = next(
            n for i in count(len(self._by_name)) if (n := f"tuned_{i}") not in self._by_name
        )
        self._graph.initializer.append(numpy_helper.from_array(np.asarray(values), name))
        self._by_name[name] = self._graph.initializer[-1]
        return name

    def set(self, node: NodeProto, position: int, values: Any) -> None:
        node.input.extend([""] * (position + 1 - len(node.input)))
        node.input[position] = self.add(values)

    def finish(self) -> None:
        """Drop the stated types, which may no longer hold, and the constants that are unused."""
        del self._graph.value_info[:]
        used = use_counts(self._graph)
        for place in reversed(range(len(self._graph.initializer))):
            if not used[self._graph.initializer[place].name]:
                del self._graph.initializer[place]


def use_counts(graph: GraphProto) -> Counter[str]:
    """Count the uses of each tensor. Being an output of the graph or of a subgraph is one."""
    counts = Counter(value.name for value in graph.output)
    for node in graph.node:
        counts.update(node.input)
        for attribute in node.attribute:
            if attribute.HasField("g"):
                counts.update(use_counts(attribute.g))
    return counts


def constant_weights(model: ModelProto, inputs: RewriteInputs) -> ModelProto:
    """Remove the inputs that have a default value, apart from those that are known to be fed."""
    weights = {tensor.name for tensor in model.graph.initializer} - inputs.fed_names
    replace_all(model.graph.input, (v for v in model.graph.input if v.name not in weights))
    return model


def _keeping_the_interface(
    model: ModelProto, rewrite: Rewrite, inputs: RewriteInputs
) -> ModelProto:
    """Hide the default values of inputs from a rewrite, which would take them for constants."""

    def interface() -> list[tuple[str, int]]:
        values = [*model.graph.input, *model.graph.output]
        return [(value.name, value.type.tensor_type.elem_type) for value in values]

    before, names = interface(), {value.name for value in model.graph.input}
    defaults = [tensor for tensor in model.graph.initializer if tensor.name in names]
    if defaults:
        replace_all(
            model.graph.initializer, (t for t in model.graph.initializer if t.name not in names)
        )
    model = rewrite(model, inputs)
    model.graph.initializer.extend(defaults)
    after = dict(interface())
    is_retyped = any(kind and after.get(name) != kind for name, kind in before)
    if is_retyped or list(after) != list(dict(before)):
        raise OrtviewError("it would change the model's inputs or outputs")
    return model


def _outline(model: ModelProto) -> Counter[tuple[object, ...]]:
    """Tools rename and reorder freely, so this has only what changes how a node runs."""
    types = {tensor.name: tensor.data_type for tensor in model.graph.initializer}
    return Counter(
        (
            node.op_type,
            *(types.get(name) for name in node.input if node.op_type in ops.CONVERSIONS),
            *(setting.i for setting in node.attribute if setting.name == "accuracy_level"),
        )
        for node in every_node(model.graph)
        if node.op_type != "Constant"
    )


def read_for_editing(source: Model) -> ModelProto:
    from ortview.reader.model.load import read_model

    model = read_model(source)
    if model.ir_version < _IR_WITH_OPTIONAL_INPUTS:
        model = constant_weights(model, RewriteInputs())
        model.ir_version = _IR_WITH_OPTIONAL_INPUTS
    return model


def rewrite_model(
    source: Model, rewrites: dict[str, Rewrite], inputs: RewriteInputs, path: Path
) -> tuple[bool, tuple[str, ...]]:
    """Write a rewritten model, unless one of the rewrites finds nothing to change.

    Returns whether it was written, and which inputs are gone.
    """
    from ortview.reader.model.load import write_model

    model = read_for_editing(source)
    input_names = [value.name for value in model.graph.input]
    for name, rewrite in rewrites.items():
        before = _outline(model), len(model.graph.input)
        try:
            if name == CONSTANT_WEIGHTS:
                model = rewrite(model, inputs)
            else:
                model = _keeping_the_interface(model, rewrite, inputs)
        except Exception as error:  # other people's tools, on any model
            cause = strings.head(" ".join(str(error).split()), 200) or type(error).__name__
            raise OrtviewError(f"The rewrite {name} failed: {cause}") from error
        if (_outline(model), len(model.graph.input)) == before:
            return False, ()
    marks = [entry for entry in model.metadata_props if entry.key == MARK]
    entry = marks[0] if marks else model.metadata_props.add(key=MARK)
    entry.value = " ".join([*entry.value.split(), *rewrites])
    remaining = {value.name for value in model.graph.input}
    try:
        write_model(model, path)
    except OSError as error:
        raise OrtviewError(f"Cannot write a temporary model: {error.strerror}") from error
    return True, tuple(name for name in input_names if name not in remaining)
