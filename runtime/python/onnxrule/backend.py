"""ONNX's standard backend interface. Keyword arguments go to InferenceSession."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import onnx
from onnx import helper
from onnx.backend import base

from onnxrule.errors import InvalidArgument
from onnxrule.session import InferenceSession


class BackendRep(base.BackendRep):
    def __init__(self, session: InferenceSession) -> None:
        self.session = session
        self._input_names = [port.name for port in session.get_inputs()]
        self._outputs = base.namedtupledict("Outputs", [port.name for port in session.get_outputs()])

    def run(self, inputs: Any, **kwargs: Any) -> tuple[Any, ...]:
        """Takes a dict, a list in the order of the model's inputs, or the only input's array."""
        if not isinstance(inputs, Mapping):
            values = inputs if isinstance(inputs, list | tuple) else [inputs]
            if len(values) > len(self._input_names):
                raise InvalidArgument(f"got {len(values)} inputs, but the model's are {self._input_names}")
            inputs = dict(zip(self._input_names, values))
        return self._outputs(*self.session.run(None, inputs))


class Backend(base.Backend):
    @classmethod
    def supports_device(cls, device: str) -> bool:
        return device.partition(":")[0] == "CPU"

    @classmethod
    def prepare(cls, model: onnx.ModelProto, device: str = "CPU", **kwargs: Any) -> BackendRep:
        if not cls.supports_device(device):
            raise InvalidArgument(f"the device is {device}, but must be CPU")
        # ONNX's test runner passes a case's tolerances along with its options.
        options = {name: value for name, value in kwargs.items() if name not in ("rtol", "atol")}
        return BackendRep(InferenceSession(model.SerializeToString(), **options))

    @classmethod
    def run_node(
        cls,
        node: onnx.NodeProto,
        inputs: Any,
        device: str = "CPU",
        outputs_info: Sequence[tuple[np.dtype[Any], tuple[int, ...]]] | None = None,
        **kwargs: Any,
    ) -> tuple[Any, ...]:
        """`inputs` holds an array for each operand that the node names. `opset_version` defaults to the newest."""
        feed = {name: np.asarray(value) for name, value in zip(filter(None, node.input), inputs, strict=True)}
        ports = [
            helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(array.dtype), array.shape)
            for name, array in feed.items()
        ]
        results = [helper.make_empty_tensor_value_info(name) for name in node.output if name]
        version = kwargs.pop("opset_version", None) or onnx.defs.get_schema(node.op_type, node.domain).since_version
        graph = helper.make_graph([node], node.op_type, ports, results)
        model = helper.make_model(graph, opset_imports=[helper.make_opsetid(node.domain, version)])
        return cls.prepare(model, device, **kwargs).run(feed)


is_compatible = Backend.is_compatible
prepare = Backend.prepare
run_model = Backend.run_model
run_node = Backend.run_node
supports_device = Backend.supports_device
