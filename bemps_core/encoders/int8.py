"""A BERT's or an MPNet's mean activations in 8 bits, on ONNX Runtime. On a CPU that is over twice as fast as torch.

The graph is built straight from the weights in about a second, so nothing is exported or stored. Every scale is fixed
beforehand or belongs to one token, so a row's vector does not depend on the rows that run with it.
"""

from collections.abc import Iterator
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from onnx import TensorProto, helper, numpy_helper
from safetensors.numpy import load_file

from bemps_core.encoders.hub import Pretrained, as_in_bert
from bemps_core.encoders.pooling import Pooling
from bemps_core.encoders.tokenising import tokenise
from bemps_core.telemetry import switch_off_telemetry

_RUNTIMES_OWN = ("FastGelu", "MatMulIntegerToFloat", "MultiHeadAttention")


class Graph:
    def __init__(self, inputs: list[str]) -> None:
        self._inputs = [helper.make_tensor_value_info(name, TensorProto.FLOAT, None) for name in inputs]
        self._nodes: list[Any] = []
        self._constants: list[Any] = []

    def add(self, kind: str, *inputs: Any, outputs: int = 1, **attributes: Any) -> Any:
        """An input is the name of a value, or a constant. Returns the name of the result, or a list of them."""
        names = [value if isinstance(value, str) else self._constant(value) for value in inputs]
        made = [f"{len(self._nodes)}.{number}" for number in range(outputs)]
        domain = "com.microsoft" if kind in _RUNTIMES_OWN else ""
        self._nodes.append(helper.make_node(kind, names, made, domain=domain, **attributes))
        return made[0] if outputs == 1 else made

    def session(self, outputs: list[str]) -> Any:
        """Each run takes one thread, and several can go on at once."""
        switch_off_telemetry()  # It must come before the import.
        runtime = import_module("onnxruntime")
        results = [helper.make_empty_tensor_value_info(name) for name in outputs]
        graph = helper.make_graph(self._nodes, "graph", self._inputs, results, self._constants)
        sets = [helper.make_opsetid("", 18), helper.make_opsetid("com.microsoft", 1)]
        options = runtime.SessionOptions()
        options.intra_op_num_threads, options.enable_mem_pattern, options.log_severity_level = 1, False, 3
        options.graph_optimization_level = runtime.GraphOptimizationLevel.ORT_DISABLE_ALL
        model = helper.make_model(graph, opset_imports=sets, ir_version=9).SerializeToString()
        return runtime.InferenceSession(model, options, providers=["CPUExecutionProvider"])

    def _constant(self, value: Any) -> str:
        self._constants.append(numpy_helper.from_array(np.asarray(value), name := f"c{len(self._constants)}"))
        return name


Floats = NDArray[np.float32]

_LARGEST_WEIGHT = 63
"""AVX2 adds pairs of products in 16 bits, which the full range would overflow."""
_HEADROOM, _ATTENTION_HEADROOM = 1.25, 2.5
"""Over the range seen in calibration. Attention in a real text is sharper than among random tokens."""
_BY_DISTANCE = "encoder.relative_attention_bias.weight"
_CALIBRATION_LENGTHS = (3, 10, 30, 80, 200)


class QuantisedBert:
    def __init__(self, model: Pretrained, blocks: list[int], pooling: Pooling | None, tuned: dict[str, Floats]) -> None:
        """It reads inside the feed-forward `blocks`, counted from 0, and then the last layer's `pooling` or mean."""
        self._pooling = pooling
        stored = load_file(Path(model.folder, "model.safetensors"))
        weights = {as_in_bert(name): np.asarray(value, "f4") for name, value in (*stored.items(), *tuned.items())}
        words, places = (weights[f"embeddings.{of}_embeddings.weight"] for of in ("word", "position"))
        # MPNet counts its places from 2, has no token types, and biases attention by the distance between tokens.
        self._by_distance = weights.get(_BY_DISTANCE)
        places = (
            places + weights["embeddings.token_type_embeddings.weight"][0] if self._by_distance is None else places[2:]
        )
        self._words, self._places = words, places

        # Random tokens show each unit's range as well as real text does, and favour no language.
        exact, [empty] = _Exact(_BY_DISTANCE in weights), tokenise(model, [""])
        _bert(exact, weights, model.config, blocks, pool_last=True)
        session, generator = exact.session(exact.watched), np.random.default_rng(0)
        lengths = np.minimum(_CALIBRATION_LENGTHS, len(places) - len(empty))
        rows = [[*empty[:-1], *generator.integers(len(words), size=length), *empty[-1:]] for length in lengths]
        seen = zip(*(session.run(None, self._inputs([row])) for row in rows), strict=True)
        graph = _Quantised(_BY_DISTANCE in weights, (np.concatenate(parts, 1)[0] for parts in seen))
        self._session = graph.session(_bert(graph, weights, model.config, blocks, pool_last=not pooling))

    def __call__(self, rows: list[list[int]]) -> Floats:
        """The rows are of one length."""
        means, last = self._session.run(None, self._inputs(rows))
        pooled = [self._pooling(row).numpy() for row in torch.from_numpy(last)] if self._pooling else last[:, 0]
        return np.hstack([means[:, 0], pooled])

    def _inputs(self, rows: list[list[int]]) -> dict[str, Floats]:
        ones = np.ones(len(rows[0]), np.float32)
        x = self._words[np.array(rows)] + self._places[: len(ones)]
        inputs = {"x": x, "ones": ones, "zeros": 0 * ones, "shares": ones[None] / len(ones)}
        if self._by_distance is not None:
            inputs["biases"] = self._by_distance.T[None, :, _distance_buckets(len(ones))]
        return inputs


def _distance_buckets(length: int) -> NDArray[np.intp]:
    """Sixteen for each direction: eight exact distances, and then wider ones up to 128 (Raffel et al. 2020)."""
    offsets = np.arange(length) - np.arange(length)[:, None]
    far = 8 + (2 * np.log2(np.abs(offsets).clip(8) / 8)).astype(np.intp)
    return np.asarray(np.minimum(np.abs(offsets), far.clip(max=15)) + 16 * (offsets > 0))


def _bert(
    graph: "_Exact", weights: dict[str, Floats], config: dict[str, Any], blocks: list[int], pool_last: bool
) -> list[str]:
    """Its two outputs: the blocks' means side by side, and the last layer's tokens or their mean."""

    def parameters(*names: str) -> tuple[Floats, Floats]:
        weight, bias = (np.concatenate([weights[f"{name}.{part}"] for name in names]) for part in ("weight", "bias"))
        return weight, bias

    def standardise(x: str) -> Any:
        """A layer norm without its gain and shift, which what follows takes over. This operator is the fastest."""
        return graph.add("InstanceNormalization", x, "ones", "zeros", epsilon=config.get("layer_norm_eps", 1e-12))

    def after_norm(x: str, *names: str) -> Any:
        weight, bias = parameters(*names)
        return graph.linear(x, weight * gain, bias + weight @ shift)

    x, (gain, shift), inner = standardise("x"), parameters("embeddings.LayerNorm"), []
    for number in range(config["num_hidden_layers"]):
        layer = f"encoder.layer.{number}"
        joined = after_norm(x, *(f"{layer}.attention.self.{name}" for name in ("query", "key", "value")))
        parts = graph.add("Split", joined, outputs=3, axis=2, num_outputs=3)
        parts += ["", "", "biases"] if _BY_DISTANCE in weights else []
        attended = graph.add("MultiHeadAttention", *parts, num_heads=config["num_attention_heads"])
        weight, bias = parameters(f"{layer}.attention.output.dense")
        x = standardise(
            graph.add("Add", graph.after_attention(attended, weight, bias + shift), graph.add("Mul", x, gain))
        )
        gain, shift = parameters(f"{layer}.attention.output.LayerNorm")

        inner.append(graph.add("FastGelu", after_norm(x, f"{layer}.intermediate.dense")))
        weight, bias = parameters(f"{layer}.output.dense")
        x = standardise(graph.add("Add", graph.after_gelu(inner[-1], weight, bias + shift), graph.add("Mul", x, gain)))
        gain, shift = parameters(f"{layer}.output.LayerNorm")

    means = [graph.add("MatMul", "shares", inner[block]) for block in blocks]
    last = graph.add("MatMul", "shares", x) if pool_last else x
    return [graph.add("Concat", *means, axis=2), graph.add("Add", graph.add("Mul", last, gain), shift)]


class _Exact(Graph):
    """Linear layers in float32. A weight is [out, in]."""

    def __init__(self, has_biases: bool) -> None:
        super().__init__(["x", "ones", "zeros", "shares"] + ["biases"] * has_biases)
        self.watched: list[str] = []

    def linear(self, x: str, weight: Floats, bias: Floats) -> Any:
        self.watched.append(x)
        return self.after_gelu(x, weight, bias)

    def after_attention(self, x: str, weight: Floats, bias: Floats) -> Any:
        return self.linear(x, weight, bias)

    def after_gelu(self, x: str, weight: Floats, bias: Floats) -> Any:
        return self.add("Add", self.add("MatMul", x, weight.T), bias)


class _Quantised(_Exact):
    def __init__(self, has_biases: bool, seen: Iterator[Floats]) -> None:
        """`seen` has samples of each watched input in turn: [tokens, in]."""
        super().__init__(has_biases)
        self._seen = seen

    def linear(self, x: str, weight: Floats, bias: Floats) -> Any:
        """A few units are far louder than the rest, so each shares its range with its weights (Xiao et al. 2023)."""
        seen = next(self._seen)
        centre, reach = (seen.max(0) + seen.min(0)) / 2, np.ptp(seen, 0) / 2 + 1e-6
        scale = np.sqrt(reach / (np.abs(weight).max(0) + 1e-6))
        even = self.add("Mul", self.add("Sub", x, centre), 1 / scale)
        return self._product(even, _HEADROOM * (reach / scale).max() / 127, 128, weight * scale, bias + weight @ centre)

    def after_attention(self, x: str, weight: Floats, bias: Floats) -> Any:
        return self._product(x, _ATTENTION_HEADROOM * np.abs(next(self._seen)).max() / 127, 128, weight, bias)

    def after_gelu(self, x: str, weight: Floats, bias: Floats) -> Any:
        """Here it is a few tokens that are loud. GELU is above -0.17, so a token over its size is in [-0.1, 1]."""
        size = self.add("Max", self.add("ReduceMax", x, np.array([-1])), np.float32(1.7))
        product = self._product(self.add("Mul", x, self.add("Reciprocal", size)), 1 / 231, 24, weight)
        return self.add("Add", self.add("Mul", product, size), bias)

    def _product(self, x: str, step: float, zero: int, weight: Floats, bias: Floats | None = None) -> Any:
        grid, scales = (np.float32(step), np.uint8(zero)), np.abs(weight).max(1).clip(1e-12) / _LARGEST_WEIGHT
        steps = np.rint(weight / scales[:, None]).astype(np.int8).T
        inputs = self.add("QuantizeLinear", x, *grid), steps, grid[0], scales, grid[1]
        return self.add("MatMulIntegerToFloat", *inputs, *([] if bias is None else ["", bias]))
