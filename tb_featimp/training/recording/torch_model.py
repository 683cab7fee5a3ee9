"""A PyTorch module, for `record`. Importing this module imports PyTorch."""

import inspect
import io
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, redirect_stderr
from dataclasses import replace
from functools import partial
from typing import Any
from unittest.mock import patch

import torch

from tb_featimp.arrays import Array
from tb_featimp.checkpoints.onnx import messages
from tb_featimp.training.recording.live import (
    EXPORTED_ROWS,
    LiveWeight,
    as_array,
    calling_the_model,
    exporting,
    require_package,
    scored_outputs,
)
from tb_featimp.training.recording.rows import InputRows, numbers_of

_OPSET = 18  # The newest that both exporters write without converting.
_MEMBER = "recorded"


class TorchModel:
    def __init__(self, model: Any) -> None:
        # A checkpoint's keys are read without these wrappers too.
        while isinstance(model, torch.nn.DataParallel | torch.nn.parallel.DistributedDataParallel) or hasattr(
            model, "_orig_mod"
        ):
            model = model._orig_mod if hasattr(model, "_orig_mod") else model.module
        self._model = model
        first = next(model.parameters(), torch.zeros(()))
        self._device, self._dtype = first.device, first.dtype

    @contextmanager
    def predicting(self) -> Iterator[None]:
        modes = {module: module.training for module in self._model.modules()}
        with torch.random.fork_rng([self._device] if self._device.type == "cuda" else []):
            try:
                self._model.eval()
                yield
            finally:
                for module, mode in modes.items():
                    module.training = mode

    def bind(self, batch: InputRows) -> InputRows:
        parts = [
            replace(p, values=numbers_of(p, "float32")) if p.values.dtype == object else p
            for p in batch.parts
        ]
        names = self._parameters()
        if batch.form != "dict" and len(names) >= len(parts):
            parts = [replace(part, name=name) for part, name in zip(parts, names, strict=False)]
        return replace(batch, parts=parts)

    def weights(self) -> dict[str, LiveWeight]:
        keys: dict[int, list[str]] = {}
        state = {
            k: v for k, v in self._model.state_dict(keep_vars=True).items() if isinstance(v, torch.Tensor)
        }
        for key, tensor in state.items():
            keys.setdefault(id(tensor), []).append(key)
        return {
            key: LiveWeight(
                tuple(state[key].shape),
                str(state[key].dtype).removeprefix("torch."),
                partial(as_array, state[key]),
                isinstance(state[key], torch.nn.Parameter),
                tuple(aliases),
            )
            for key, *aliases in keys.values()
        }

    def outputs(self, batch: InputRows, replaced: Mapping[str, Array]) -> dict[str, Array]:
        others = {
            key: torch.as_tensor(values).to(self._device, self._dtype) for key, values in replaced.items()
        }
        arguments, keywords = self._arguments(batch, self._tensors(batch))
        call = partial(torch.func.functional_call, self._model, others)
        with torch.no_grad(), calling_the_model():
            result = call(arguments, keywords) if others else self._model(*arguments, **keywords)
        return {name: as_array(value) for name, value in scored_outputs(result, len(batch)).items()}

    def exporters(self) -> dict[str, Callable[[InputRows], bytes]]:
        """Returns the exporters in the order to try them.

        The older goes first, since it takes a tenth of the time. Each fails on some models.
        """
        return {"PyTorch's older exporter": self._traced, "PyTorch's newer exporter": self._exported}

    def _traced(self, batch: InputRows) -> bytes:
        require_package("onnx", "torch")
        batch, file = batch.first(EXPORTED_ROWS), io.BytesIO()
        names = [f"rows {i}" for i in range(len(batch.parts))]
        silenced = patch.object(torch._C, "_jit_onnx_log", create=True)  # It prints the graph on a failure.
        # With no gradients, attention takes a fused path that cannot be exported.
        with exporting("torch.onnx"), silenced, torch.enable_grad():
            torch.onnx.export(
                self._flat(batch),
                self._tensors(batch),
                file,
                dynamo=False,
                opset_version=_OPSET,
                input_names=names,
                dynamic_axes={name: {0: "batch"} for name in names},
                # These keep every weight apart, under its own name and out of the file.
                export_params=False,
                do_constant_folding=False,
                keep_initializers_as_inputs=True,
            )
        return self._renamed(file.getvalue())

    def _exported(self, batch: InputRows) -> bytes:
        require_package("onnxscript", "torch")
        import onnx_ir

        batch = batch.first(EXPORTED_ROWS)
        with exporting("torch.onnx", "torch.export", "onnxscript"), redirect_stderr(io.StringIO()):
            program = torch.onnx.export(
                self._flat(batch),
                self._tensors(batch),
                dynamo=True,
                dynamic_shapes=(tuple({0: torch.export.Dim.DYNAMIC} for _ in batch.parts),),
                optimize=False,  # It would fold weights into each other.
                verbose=False,
            )
            graph, keys = program.model.graph, self._keys()
            for name in keys.keys() & graph.initializers.keys():
                graph.inputs.append(graph.initializers.pop(name))
            return self._renamed(onnx_ir.to_proto(program.model).SerializeToString())

    def _keys(self) -> dict[str, str]:
        """Returns the key of each weight by the name that an exporter gives it."""
        return {
            f"{_MEMBER}.{name}": key for key, own in self.weights().items() for name in (key, *own.aliases)
        }

    def _renamed(self, serialized: bytes) -> bytes:
        return messages.renamed(serialized, self._keys())

    def _flat(self, batch: InputRows) -> Any:
        return _Flat(self._model, partial(self._arguments, batch))

    def _tensors(self, batch: InputRows) -> tuple[Any, ...]:
        tensors = (torch.tensor(part.values, device=self._device) for part in batch.parts)
        return tuple(tensor.to(self._dtype) if tensor.is_floating_point() else tensor for tensor in tensors)

    def _parameters(self) -> list[str]:
        try:
            parameters = inspect.signature(self._model.forward).parameters.values()
        except ValueError:  # A TorchScript module has no signature.
            return []
        return [each.name for each in parameters if each.kind not in (each.VAR_POSITIONAL, each.VAR_KEYWORD)]

    def _arguments(self, batch: InputRows, tensors: Sequence[Any]) -> tuple[tuple[Any, ...], dict[str, Any]]:
        """Spreads a tuple or dict over the parameters of `forward`, unless that takes it as one."""
        names, packed = self._parameters(), batch.packed(tensors)
        if batch.form == "dict":
            return ((packed,), {}) if names and names[0] not in packed else ((), packed)
        return ((packed,), {}) if len(names) == 1 < len(tensors) else (tuple(tensors), {})


class _Flat(torch.nn.Module):  # type: ignore[misc]
    """Takes the tensors one by one, and returns only the outputs that are scored."""

    def __init__(self, model: Any, arguments: Callable[[Sequence[Any]], Any]) -> None:
        super().__init__()
        self.add_module(_MEMBER, model)
        self._arguments, self.training = arguments, False

    def forward(self, *tensors: Any) -> tuple[Any, ...]:
        arguments, keywords = self._arguments(tensors)
        result = getattr(self, _MEMBER)(*arguments, **keywords)
        return tuple(scored_outputs(result, tensors[0].shape[0]).values())
