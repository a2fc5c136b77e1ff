"""The two fact models in PyTorch, how they are trained, and their export to ONNX."""

import random
import time
import tomllib
import warnings
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TypeVar

import torch
from huggingface_hub import hf_hub_download
from onnxruntime.quantization import quantize_dynamic
from safetensors.torch import load_file
from torch import Tensor, nn
from torch.optim.swa_utils import AveragedModel, get_ema_multi_avg_fn

from memwell.facts.features import BUCKETS, SHAPES
from memwell.facts.kinds import LABELS, RELATIONS
from memwell.models.minilm import MIDDLE, MiniLM

B = TypeVar("B")

_SPELLED, _MEANT = 32, 96
_PRETRAINED_RATE = 2.5e-4
_STEPS = 64  # of int8, for one unit of a spelling's weights
_MANIFEST = Path(__file__).parents[1] / "manifest.toml"


def published(repository: str) -> dict[str, Tensor]:
    """Return a pretrained model's weights, at the revision that the manifest names."""
    models = tomllib.loads(_MANIFEST.read_text(encoding="utf-8"))["models"]
    (revision,) = (each["revision"] for each in models if each["repository"] == repository)
    return load_file(hf_hub_download(repository, "model.safetensors", revision=revision))


class Words(nn.Module):
    """Gives each word one vector, from its spelling, its shape and what MiniLM made of it."""

    def __init__(self, meant: int = _MEANT, dropout: float = 0.0) -> None:
        super().__init__()
        self.table = nn.Parameter(torch.zeros(BUCKETS, _SPELLED))
        self.meaning = nn.Linear(MiniLM.dimensions, meant)
        self.dropout = nn.Dropout(dropout)
        self.size = meant + _SPELLED + len(SHAPES)

    def forward(self, spellings: Tensor, shapes: Tensor, vectors: Tensor) -> Tensor:
        rows = nn.functional.embedding(spellings, self.table)
        rows = rows.float() / _STEPS if rows.dtype == torch.int8 else rows
        if self.training:  # so that no decision rests on one rare word
            rows = rows * (torch.rand(*rows.shape[:2], 1, 1) > 0.35)
        return torch.cat((self.dropout(self.meaning(vectors)), rows.sum(2), shapes), 2)

    def shrink(self) -> None:
        small = (self.table.detach() * _STEPS).round().clamp(-127, 127).to(torch.int8)
        self.table = nn.Parameter(small, requires_grad=False)


class Tagger(nn.Module):
    """For each word: its label; whether a statement starts or ends there; `~`; and `^`."""

    def __init__(self, hidden: int = 96, dropout: float = 0.3) -> None:
        super().__init__()
        self.words = Words(dropout=dropout)
        self.reader = nn.LSTM(self.words.size, hidden, batch_first=True, bidirectional=True)
        self.own = nn.Linear(2 * hidden, 160)
        self.whole = nn.Linear(2 * hidden, 160)
        self.output = nn.Linear(160, len(LABELS) + 3)

    def forward(self, spellings: Tensor, shapes: Tensor, vectors: Tensor) -> Tensor:
        read = self.reader(self.words(spellings, shapes, vectors))[0]
        read = nn.functional.dropout(read, 0.2, self.training)
        # The whole turn bears on each word: a signature makes all before it someone else's.
        return self.output(torch.relu(self.own(read) + self.whole(read.amax(1, keepdim=True))))


class UpperLayers(nn.Module):
    """MiniLM's layers after `MIDDLE`. The lower ones stay as they are, so search's pass serves."""

    def __init__(self, pretrained: dict[str, Tensor]) -> None:
        super().__init__()
        names = (f"encoder.layer.{n}." for n in range(MIDDLE, 6))
        self.layers = nn.ModuleList(_Layer(_under(pretrained, name)) for name in names)

    def forward(self, read: Tensor, mask: Tensor | None = None) -> Tensor:
        for layer in self.layers:
            read = layer(read, mask)
        return read


class EnglishTagger(nn.Module):
    """Fitted as one and exported as two, since the layers read a long turn window by window."""

    def __init__(self, pretrained: dict[str, Tensor]) -> None:
        super().__init__()
        self.pretrained = UpperLayers(pretrained)
        self.tagger = Tagger(hidden=64, dropout=0.1)

    def forward(self, spellings: Tensor, shapes: Tensor, middle: Tensor, shares: Tensor) -> Tensor:
        """`middle` is padded with zeros. `shares` has each token's share in each word's vector."""
        mask = (middle[:, None, None, :, :8] == 0).all(4) * -1e4
        with torch.autocast("cpu", torch.bfloat16):
            tokens = self.pretrained(middle, mask)
        return self.tagger(spellings, shapes, shares @ tokens.float())


class Committee(nn.Module):
    """The mean of several fits. One alone wavers on sentences that are near a threshold."""

    def __init__(self, members: list[nn.Module]) -> None:
        super().__init__()
        self.members = nn.ModuleList(members)

    def forward(self, *inputs: Tensor) -> Tensor:
        return torch.stack([member(*inputs) for member in self.members]).mean(0)


class PairModel(nn.Module):
    """Pretrained transformer layers that read two statements together, word by word.

    Words come as the tagger's features and not as token ids, so no table of tokens has to ship,
    and a language that MiniLM cannot spell comes in through its vectors.
    """

    def __init__(self, pretrained: dict[str, Tensor]) -> None:
        super().__init__()
        size = MiniLM.dimensions
        self.words = Words(size)
        self.extra = nn.Linear(_SPELLED + len(SHAPES) + 2, size, bias=False)
        nn.init.normal_(self.extra.weight, std=0.003)
        self.places = nn.Parameter(
            pretrained["embeddings.position_embeddings.weight"][:140].clone()
        )
        self.sides = nn.Parameter(pretrained["embeddings.token_type_embeddings.weight"].clone())
        self.markers = nn.Parameter(
            pretrained["embeddings.word_embeddings.weight"][101:103].clone()
        )
        self.norm = nn.LayerNorm(size, eps=1e-12)
        self.norm.load_state_dict(_under(pretrained, "embeddings.LayerNorm."))
        depth = sum(name.endswith("intermediate.dense.bias") for name in pretrained)
        self.layers = nn.ModuleList(
            _Layer(_under(pretrained, f"encoder.layer.{n}.")) for n in range(depth)
        )
        self.output = nn.Sequential(
            nn.Linear(2 * size, 128), nn.Tanh(), nn.Linear(128, len(RELATIONS))
        )

    def forward(
        self, spellings: Tensor, shapes: Tensor, vectors: Tensor, pairing: Tensor
    ) -> Tensor:
        """`pairing` is as `pairs.inputs` makes it. A batch is padded with rows of zeros."""
        words = self.words(spellings, shapes, vectors)
        meant, rest = words[..., : MiniLM.dimensions], words[..., MiniLM.dimensions :]
        is_word, markers, side, matches = (
            pairing[..., :1],
            pairing[..., 1:3],
            pairing[..., 3:4],
            pairing[..., 4:],
        )
        read = (
            is_word * (meant + self.extra(torch.cat((rest, matches), 2))) + markers @ self.markers
        )
        read = self.norm(
            read + self.places[: read.shape[1]] + self.sides[0] * (1 - side) + self.sides[1] * side
        )
        present = is_word + markers.sum(2, keepdim=True)
        for layer in self.layers:
            read = layer(read, (present.transpose(1, 2)[:, None] - 1) * 1e4)
        return self.output(torch.cat((read[:, 0], (read * present).sum(1) / present.sum(1)), 1))


class _Layer(nn.Module):
    """One of BERT's layers, with its weights."""

    def __init__(self, weights: dict[str, Tensor]) -> None:
        super().__init__()
        names = ("attention.self.query", "attention.self.key", "attention.self.value")
        names += ("attention.output.dense", "intermediate.dense", "output.dense")
        self.linear = nn.ModuleList(
            nn.Linear(*weights[f"{name}.weight"].shape[::-1]) for name in names
        )
        self.norms = nn.ModuleList(nn.LayerNorm(MiniLM.dimensions, eps=1e-12) for _ in range(2))
        names += ("attention.output.LayerNorm", "output.LayerNorm")
        for name, module in zip(names, [*self.linear, *self.norms], strict=True):
            module.load_state_dict(_under(weights, f"{name}."))

    def forward(self, read: Tensor, mask: Tensor | None) -> Tensor:
        query, key, value = (
            self.linear[n](read).reshape(read.shape[0], -1, 12, 32).transpose(1, 2)
            for n in range(3)
        )
        attention = query @ key.transpose(2, 3) * 32**-0.5
        attention = (attention if mask is None else attention + mask).softmax(3)
        attended = self.linear[3]((attention @ value).transpose(1, 2).flatten(2))
        read = self.norms[0](read + nn.functional.dropout(attended, 0.1, self.training))
        more = self.linear[5](nn.functional.gelu(self.linear[4](read)))
        return self.norms[1](read + nn.functional.dropout(more, 0.1, self.training))


def _under(weights: dict[str, Tensor], prefix: str) -> dict[str, Tensor]:
    return {name.removeprefix(prefix): w for name, w in weights.items() if name.startswith(prefix)}


def train(
    network: nn.Module,
    batches: Callable[[], Sequence[B]],
    loss: Callable[[B], Tensor],
    epochs: int,
    rate: float,
    report: Callable[[nn.Module], object],
) -> nn.Module:
    """Return the running average of the network's weights, which is steadier than the last."""
    tables, pretrained, others = [], [], []
    for name, weights in network.named_parameters():
        is_pretrained = name.startswith("pretrained.")
        (tables if name.endswith("table") else pretrained if is_pretrained else others).append(
            weights
        )
    groups = [
        {"params": others, "top": rate},
        {"params": pretrained, "top": _PRETRAINED_RATE},
        {"params": tables, "top": 2.5e-3, "weight_decay": 0.0},
    ]
    optimiser = torch.optim.AdamW(groups, weight_decay=0.05, fused=True)
    average = AveragedModel(network, multi_avg_fn=get_ema_multi_avg_fn(0.95))
    for epoch in range(epochs):
        started, shuffled = time.process_time(), list(batches())
        random.shuffle(shuffled)
        network.train()
        for step, batch in enumerate(shuffled):
            done = (epoch + step / len(shuffled)) / epochs
            for group in optimiser.param_groups:
                group["lr"] = group["top"] * min(30 * done + 0.02, 1.05 - done)
            optimiser.zero_grad()
            loss(batch).backward()
            nn.utils.clip_grad_norm_(others + pretrained, 2.0)
            optimiser.step()
            if step % 20 == 0:
                average.update_parameters(network)
        with torch.no_grad():
            print(
                epoch,
                f"{time.process_time() - started:.0f} s",
                report(average.module.eval()),
                flush=True,
            )
    return average.module


def export(network: nn.Module, inputs: dict[str, Tensor], path: Path) -> None:
    """Write the network for ONNX Runtime. Every input's length in words may vary."""
    for words in [module for module in network.modules() if isinstance(module, Words)]:
        words.shrink()
    lengths = {name: {1: f"{name}_words"} for name in inputs}
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(
            network.eval(),
            tuple(inputs.values()),
            path,
            input_names=list(inputs),
            dynamic_axes=lengths,
            opset_version=17,
            dynamo=False,
        )


def quantize(path: Path) -> None:
    """Store an exported network's matrices as int8."""
    quantize_dynamic(path, path, ["MatMul"], per_channel=True, reduce_range=True)
