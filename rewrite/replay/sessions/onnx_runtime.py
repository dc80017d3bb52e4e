"""A model in ONNX Runtime."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cache, cached_property
from pathlib import Path
from typing import Any, cast

import numpy as np
from onnx import ModelProto, TypeProto, ValueInfoProto, helper, parser

from infer.graph import external_tensors, location_of

from .errors import GUARD, Failure, Unavailable, one_line
from .stages import MAX_STAGE_BYTES, Stage, StagedModel, mapped_bytes

_FATAL_ONLY = 4
_NODES_IN_A_TRACED_STAGE = 8
_OUT_OF_MEMORY = re.compile("Failed to allocate|bad_alloc|bad allocation|Cannot allocate memory|mmap failed")


def session_options(libraries: Iterable[Path]) -> Any:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.log_severity_level = _FATAL_ONLY
    options.intra_op_num_threads = 1
    options.enable_mem_reuse = options.enable_mem_pattern = False
    # An arena would keep the memory of every tensor of a trace for as long as the model is loaded.
    options.enable_cpu_mem_arena = False
    # Packing would copy the weights that are mapped from files.
    options.add_session_config_entry("session.disable_prepacking", "1")
    for path in libraries:
        options.register_custom_ops_library(str(path))
    return options


class RuntimeSession:
    """Gives the tensors `names` of a model, whose external data is in `files`. It raises Failure or Unavailable."""

    def __init__(self, model: bytes, names: Sequence[str], files: Mapping[str, Path], libraries: Sequence[Path]):
        self._source, self._names, self._files, self._libraries = model, names, files, libraries
        self._whole: Any = None

    @cached_property
    def _root(self) -> str:
        """The runtime takes one folder for all data files."""
        try:
            return os.path.commonpath([path.parent for path in self._files.values()])
        except ValueError as error:
            raise Unavailable(f"no folder holds all its weights: {error}") from None

    @cached_property
    def _is_heavy(self) -> bool:
        """The pages of the weights that a session has read stay in memory, so a heavy model is run in stages."""
        return bool(self._files) and mapped_bytes(external_tensors(self._model())) > MAX_STAGE_BYTES

    def _model(self) -> ModelProto:
        model: ModelProto = ModelProto.FromString(self._source)
        for tensor in external_tensors(model):
            if (path := self._files.get(location_of(tensor))) is None:
                raise Unavailable(f"the data of tensor '{tensor.name}' is absent")
            for entry in tensor.external_data:
                if entry.key == "location":
                    entry.value = os.path.relpath(path, self._root)
        return model

    def load(self, optimized: bool = False) -> None:
        session = self._session(_giving(self._model(), self._names), optimized)
        self._whole = None if self._is_heavy else session

    def run(self, feeds: Mapping[str, Any], afresh: bool) -> list[Any]:
        """`afresh` starts the random numbers anew, which otherwise go on from run to run."""
        if self._is_heavy:
            found = dict(self._in_stages(feeds, self._names, max_nodes=len(self._source)))
            return [found[name] for name in self._names]
        if afresh or self._whole is None:
            self.load()
        return _run(self._whole, self._names, feeds)

    def try_as_declared(self, feeds: Mapping[str, Any]) -> None:
        """Runs it with the sharing of buffers that the runtime does by default, which trusts declared shapes."""
        model = self._model()
        _run(self._session(model, shares_buffers=True), [value.name for value in model.graph.output], feeds)

    def summaries(self, feeds: Mapping[str, Any], names: Sequence[str], summary: Callable[[Any], Any]) -> list[Any]:
        """What `summary` makes of each of these tensors. Few of them are in memory at a time."""
        found = {name: summary(value) for name, value in self._in_stages(feeds, names, _NODES_IN_A_TRACED_STAGE)}
        return [found[name] for name in names]

    def _in_stages(self, feeds: Mapping[str, Any], names: Sequence[str], max_nodes: int) -> Iterator[tuple[str, Any]]:
        model, wanted = self._model(), set(names)
        staged = StagedModel(model)
        stages = staged.stages(max_nodes, names)
        last_reader = {name: at for at, stage in enumerate(stages) for name in stage.reads}
        live, types = dict(feeds), {value.name: value.type for value in model.graph.input}
        for at, stage in enumerate(stages):
            outputs = [name for name in stage.makes if name in wanted or name in last_reader] or stage.makes[-1:]
            fed = {name: live[name] for name in stage.reads if name in live}
            session = self._stage_session(staged, stage, {name: (types[name], x) for name, x in fed.items()}, outputs)
            if session is None:
                # The whole model has loaded, so the fault lies in how it was cut.
                rest = [name for later in stages[at:] for name in later.makes if name in wanted]
                yield from zip(rest, _run(self._session(_giving(model, rest)), rest, feeds))
                return
            types |= {value.name: _type_named(value.type) for value in session.get_outputs()}
            live.update(zip(outputs, _run(session, outputs, fed)))
            del session, fed
            yield from ((name, live[name]) for name in outputs if name in wanted)
            live = {name: value for name, value in live.items() if last_reader.get(name, at) > at}

    def _stage_session(
        self, staged: StagedModel, stage: Stage, fed: Mapping[str, tuple[TypeProto, Any]], outputs: Sequence[str]
    ) -> Any:
        """None if it does not load. The runtime's inference fails on some nodes without shapes, and on some with."""
        for with_shapes in (True, False):
            inputs = {name: _type_of(kind, value, with_shapes) for name, (kind, value) in fed.items()}
            with suppress(Failure, Unavailable):
                return self._session(staged.model_of(stage, inputs, outputs))
        return None

    def _session(self, model: ModelProto, optimized: bool = False, shares_buffers: bool = False) -> Any:
        import onnxruntime

        try:
            options = session_options(self._libraries)
            options.enable_mem_reuse = shares_buffers
            if optimized:
                options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_ALL
            if self._files:
                options.add_session_config_entry("session.model_external_initializers_file_folder_path", self._root)
            data = model.SerializeToString()
            return onnxruntime.InferenceSession(data, options, ["CPUExecutionProvider"], enable_fallback=False)
        except Exception as error:  # the runtime's exceptions share no base of their own
            _raise_if_limit(error)
            raise (Failure if "InferenceError" in str(error) else Unavailable)(one_line(error)) from None


def _giving(model: ModelProto, names: Iterable[str]) -> ModelProto:
    """Changes the model, as the runtime only hands out graph outputs."""
    declared = {value.name for value in model.graph.output}
    model.graph.output.extend(ValueInfoProto(name=name) for name in dict.fromkeys(names) if name not in declared)
    return model


def _type_of(kind: TypeProto, value: Any, with_shape: bool) -> TypeProto:
    if not kind.HasField("tensor_type"):
        return kind
    return helper.make_tensor_type_proto(kind.tensor_type.elem_type, np.shape(value) if with_shape else None)


@cache
def _type_named(text: str) -> TypeProto:
    """The runtime writes `seq(tensor(float))` where ONNX text has `seq(float[])`."""
    written = re.sub(r"\btensor\((\w+)\)", r"\1[]", text)
    try:
        return cast("TypeProto", parser.parse_graph(f"g ({written} x) => (y) {{ y = Identity(x) }}").input[0].type)
    except parser.ParseError:
        raise Unavailable(f"a value of type {text} cannot be handed on") from None


def _run(session: Any, names: Sequence[str], feeds: Mapping[str, Any]) -> list[Any]:
    try:
        return list(session.run(names, feeds)) if names else []
    except Exception as error:
        _raise_if_limit(error)
        # The rest come from the Python binding, which cannot convert every type.
        is_fault_of_model = str(error).startswith("[ONNXRuntimeError]")
        raise (Failure if is_fault_of_model else Unavailable)(one_line(error)) from None


def _raise_if_limit(error: Exception) -> None:
    if GUARD in str(error):
        raise Unavailable("a loop was cut off, as it made too many trips") from None
    if isinstance(error, MemoryError) or _OUT_OF_MEMORY.search(str(error)):
        raise MemoryError from None
