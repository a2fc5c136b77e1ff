"""Write the two built-in models' ONNX graphs, which hold no weights: `python graph.py`.

Both are BERTs, of six and of twelve layers. `memwell.models` reads the weights from the downloaded
files, and hands them to ONNX Runtime under the names used here.
"""

import json
from pathlib import Path

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from memwell.models import files, minilm, multilingual
from memwell.models.download import download

HEADS, WIDTH, INNER = 12, 384, 1536
_RUNTIME = "com.microsoft"
"""The domain of ONNX Runtime's own operators."""


class Graph:
    def __init__(self) -> None:
        self.nodes: list[onnx.NodeProto] = []
        self.weights: list[TensorProto] = []

    def add(self, operator: str, *inputs: str, **attributes: object) -> str:
        output = f"v{len(self.nodes)}"
        self.nodes.append(helper.make_node(operator, inputs, [output], **attributes))
        return output

    def weight(self, name: str, *shape: int, kind: int = TensorProto.FLOAT) -> str:
        weight = TensorProto(name=name, dims=shape, data_type=kind, data_location="EXTERNAL")
        weight.external_data.add(key="location", value="given-at-load")
        self.weights.append(weight)
        return name

    def dense(self, x: str, name: str, before: int = WIDTH, after: int = WIDTH) -> str:
        matrix = self.weight(f"{name}.weight", before, after, kind=TensorProto.INT8)
        scales, bias = self.weight(f"{name}.scales", after), self.weight(f"{name}.bias", after)
        return self.add("DynamicQuantizeMatMul", x, matrix, scales, "", bias, domain=_RUNTIME)

    def constant(self, value: np.ndarray) -> str:
        return self.add("Constant", value=numpy_helper.from_array(value))

    def normalised(self, x: str, name: str) -> str:
        gain, bias = (self.weight(f"{name}.LayerNorm.{each}", WIDTH) for each in ("weight", "bias"))
        return self.add("LayerNormalization", x, gain, bias, epsilon=1e-12)

    def layer(self, x: str, name: str) -> str:
        asked = [self.dense(x, f"{name}.attention.self.{y}") for y in ("query", "key", "value")]
        attended = self.add("MultiHeadAttention", *asked, num_heads=HEADS, domain=_RUNTIME)
        attended = self.dense(attended, f"{name}.attention.output.dense")
        x = self.normalised(self.add("Add", x, attended), f"{name}.attention.output")
        inner = self.dense(x, f"{name}.intermediate.dense", after=INNER)
        inner = self.add("Gelu", inner, domain=_RUNTIME)
        inner = self.dense(inner, f"{name}.output.dense", before=INNER)
        return self.normalised(self.add("Add", x, inner), f"{name}.output")

    def save(self, path: Path, source: onnx.ValueInfoProto, *results: str) -> None:
        outputs = list(map(_vectors, results))
        whole = helper.make_graph(self.nodes, path.stem, [source], outputs, self.weights)
        versions = [helper.make_opsetid("", 17), helper.make_opsetid(_RUNTIME, 1)]
        model = helper.make_model(whole, opset_imports=versions, ir_version=8)
        path.write_bytes(model.SerializeToString())


def _vectors(name: str, kind: int = TensorProto.FLOAT) -> onnx.ValueInfoProto:
    return helper.make_tensor_value_info(name, kind, (1, "tokens", WIDTH))


def write_multilingual() -> None:
    graph = Graph()
    x = graph.normalised("embeddings", "embeddings")
    for number in range(12):
        x = graph.layer(x, f"encoder.layer.{number}")
    x = graph.add("MatMul", x, graph.weight("word_map", WIDTH, WIDTH))
    x = graph.add("Add", x, graph.weight("word_shift", WIDTH))
    graph.save(multilingual.GRAPH, _vectors("embeddings"), x)


def write_english(downloaded: Path) -> None:
    """Also write where each weight lies in the downloaded file, which is in the ONNX format."""
    graph, tensors = Graph(), _named_as_in_bert(onnx.load(downloaded).graph)

    def as_floats(table: str, rows: str) -> str:
        names = (f"embeddings.{table}_embeddings.weight_{y}" for y in ("scale", "zero_point"))
        return graph.add("DequantizeLinear", rows, *(graph.constant(tensors[y]) for y in names))

    def looked_up(table: str, ids: str) -> str:
        name = f"embeddings.{table}_embeddings.weight_quantized"
        weight = graph.weight(name, *tensors[name].shape, kind=TensorProto.UINT8)
        return as_floats(table, graph.add("Gather", weight, ids))

    zero, one = graph.constant(np.array(0)), graph.constant(np.array(1))
    places = graph.add("Range", zero, graph.add("Gather", graph.add("Shape", "rows"), one), one)
    x = graph.add("Add", as_floats("word", "rows"), looked_up("token_type", zero))
    layers = [graph.normalised(graph.add("Add", x, looked_up("position", places)), "embeddings")]
    for number in range(6):
        layers.append(graph.layer(layers[-1], f"encoder.layer.{number}"))
    graph.save(minilm.GRAPH, _vectors("rows", TensorProto.UINT8), layers[-1], layers[minilm.MIDDLE])

    content, index = downloaded.read_bytes(), {}
    for name in [minilm.VOCABULARY, *(weight.name for weight in graph.weights)]:
        tensor = tensors[name]
        start = content.index(tensor.tobytes())
        index[name] = {
            "dtype": f"{tensor.dtype.kind.upper()}{8 * tensor.itemsize}",
            "shape": tensor.shape,
            "data_offsets": [start, start + tensor.nbytes],
        }
    minilm.INDEX.write_text(json.dumps(index) + "\n", "utf-8")


def _named_as_in_bert(graph: onnx.GraphProto) -> dict[str, np.ndarray]:
    """The file's matrices have numbers for names, but the steps that use them are named."""
    tensors = {tensor.name: numpy_helper.to_array(tensor) for tensor in graph.initializer}
    for node in graph.node:
        if node.op_type == "MatMulInteger":
            name = node.name.strip("/").rpartition("/")[0].replace("/", ".")
            assert not tensors[node.input[3]].any()  # the graph here has no zero points
            tensors[f"{name}.weight"] = tensors[node.input[1]]
            tensors[f"{name}.scales"] = tensors[node.input[1].replace("_quantized", "_scale")]
    return tensors


if __name__ == "__main__":
    write_multilingual()
    download(files.ENGLISH, files.cached_folder())
    write_english(files.cached_folder() / files.WEIGHTS)
