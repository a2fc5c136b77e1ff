"""Write the multilingual model's ONNX graph, which holds no weights: `python graph.py`.

The model is a BERT of twelve layers. `memwell.models.multilingual` reads the weights from the
downloaded file, quantizes them, and hands them to ONNX Runtime under the names used here.
"""

import onnx
from onnx import TensorProto, helper

from memwell.models.multilingual import GRAPH

LAYERS, HEADS, WIDTH, INNER = 12, 12, 384, 1536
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


def main() -> None:
    graph = Graph()
    x = graph.normalised("embeddings", "embeddings")
    for number in range(LAYERS):
        x = graph.layer(x, f"encoder.layer.{number}")
    x = graph.add("MatMul", x, graph.weight("word_map", WIDTH, WIDTH))
    x = graph.add("Add", x, graph.weight("word_shift", WIDTH))
    source, result = (
        helper.make_tensor_value_info(name, TensorProto.FLOAT, (1, "tokens", WIDTH))
        for name in ("embeddings", x)
    )
    whole = helper.make_graph(graph.nodes, "multilingual", [source], [result], graph.weights)
    versions = [helper.make_opsetid("", 17), helper.make_opsetid(_RUNTIME, 1)]
    model = helper.make_model(whole, opset_imports=versions, ir_version=8)
    GRAPH.write_bytes(model.SerializeToString())


if __name__ == "__main__":
    main()
