"""The model that is explained, as one differentiable number for each tile."""

import copy
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
import torch
from torch import Tensor, nn

from vbiopsy.apps.explain.methods.drawing import as_saved, draw_changed, in_batches
from vbiopsy.core.device import full_precision
from vbiopsy.core.errors import InputError, some_of
from vbiopsy.inputs.names import position_of
from vbiopsy.learn.pixels import as_images
from vbiopsy.packs.mosaic import Mosaic
from vbiopsy.packs.pack import Pack

Reads = Literal["tiles", "features"]
Function = Callable[[Tensor], Tensor]


@dataclass(frozen=True)
class TorchModel:
    """Your own model. A module is copied, so that yours keeps its mode, its device and its gradients."""

    function: Function
    """To [n] or [n, 1] for a number; to [n, classes] for classes, or to one column for the second of two."""
    reads: Reads
    """`tiles`: [n, 3, h, w] in [-1, 1], of the pack's size. `features`: [n, d], from the pack's extractor."""
    classes: Sequence[str] = ()
    """Empty for a model that predicts a number."""
    gives: Literal["logits", "probabilities"] = "logits"
    attention: Function | None = None
    """Of a MIL model: from the same input to each tile's attention [n], before the softmax over a bag."""
    name: str = "prediction"
    """Of the number that a model without classes predicts."""


@dataclass(frozen=True)
class Predictor:
    """A probability is handled as its log-odds, whose gradient does not vanish where the model is sure."""

    name: str
    pack: Pack
    reads: Reads
    function: Function
    """From tiles or features to [n]."""
    probability: bool = False
    attention: "Predictor | None" = None
    notice: str = ""
    """What a reader must know before trusting its explanation."""

    @property
    def label(self) -> str:
        """For sentences, in which a class that is named by a number would read as a value."""
        return self.name if any(map(str.isalpha, self.name)) else f"class {self.name}"

    def output(self, images: Tensor) -> Tensor:
        return self.function(self._reading(images))

    def reading_of_drawn(self, start: Tensor, changed: Tensor) -> Tensor:
        """What the model reads of the tile of `changed`, in the layout of `start`."""
        window_px = self.pack.space.window_px if self.reads == "features" else None
        return self._reading(as_saved(draw_changed(self.pack.generator, start, changed, window_px)))

    def _reading(self, images: Tensor) -> Tensor:
        return images if self.reads == "tiles" else self.pack.extractor(images)

    def gradients(self, start: np.ndarray, changed: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The outputs [n] of the drawn tiles, and their gradients [n, d] with respect to `changed`."""
        return gradients_of([self], start, changed)[0]

    def mosaic_gradients(self, mosaic: Mosaic, vectors: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The same for each vector's mosaic, whose mean features this predictor reads."""
        outputs, gradients = [], []
        for vector, mean in zip(vectors, mosaic.redraw(self.pack, vectors), strict=True):
            features = torch.tensor(mean[None], dtype=torch.float32, device=self.pack.device, requires_grad=True)
            with torch.enable_grad(), full_precision():
                output = self.function(features)
                (slopes,) = torch.autograd.grad(output.sum(), features)
                parts = in_batches(self.pack, mosaic.layouts, vector + mosaic.offsets)
                gradients.append(torch.cat([self._pulled_back(slopes, *part) for part in parts]).mean(0, keepdim=True))
            outputs.append(output.detach())
        return self.finite(outputs), self.finite(gradients)

    def _pulled_back(self, slopes: Tensor, layouts: Tensor, vectors: Tensor) -> Tensor:
        tiles = draw_changed(self.pack.generator, layouts, vectors.requires_grad_(), self.pack.space.window_px)
        return torch.autograd.grad((self.pack.extractor(as_saved(tiles)) * slopes).sum(), vectors)[0]

    def outputs(self, tiles: np.ndarray) -> np.ndarray:
        """For uint8 tiles [n, h, w, 3] of the pack's size."""
        if self.reads == "features":
            return self.outputs_of(self.pack.extractor.embed(tiles, normalize=False))
        return self.outputs_of(as_images(tiles, torch.device("cpu")).numpy())

    def outputs_of(self, inputs: np.ndarray) -> np.ndarray:
        """For what the model reads."""
        with torch.no_grad(), full_precision():
            return self.finite([self.function(batch) for (batch,) in in_batches(self.pack, inputs)])

    def score(self, outputs: np.ndarray) -> np.ndarray:
        return (1 + np.tanh(outputs / 2)) / 2 if self.probability else outputs

    def finite(self, parts: Sequence[Tensor]) -> np.ndarray:
        values = torch.cat(list(parts)).cpu().double().numpy()
        if not np.isfinite(values).all():
            raise InputError(f"{self.name} or its gradient is not a finite number on a drawn tile; check the model")
        return values


def gradients_of(
    predictors: Sequence[Predictor], start: np.ndarray, changed: np.ndarray
) -> list[tuple[np.ndarray, np.ndarray]]:
    """`Predictor.gradients` for each of several that read the same, with every tile drawn once."""
    assert len({predictor.reads for predictor in predictors}) == 1
    found: list[tuple[list[Tensor], list[Tensor]]] = [([], []) for _ in predictors]
    for layouts, vectors in in_batches(predictors[0].pack, np.broadcast_to(start, changed.shape), changed):
        with torch.enable_grad(), full_precision():
            reading = predictors[0].reading_of_drawn(layouts, vectors.requires_grad_())
            for predictor, (outputs, gradients) in zip(predictors, found, strict=True):
                output = predictor.function(reading.clone())  # a user's model may work in place
                if not output.requires_grad:
                    raise InputError(f"{predictor.name} has no gradient; take no_grad and detach out of the model")
                gradients.append(torch.autograd.grad(output.sum(), vectors, retain_graph=len(found) > 1)[0])
                outputs.append(output.detach())
    return [
        (each.finite(outputs), each.finite(slopes)) for each, (outputs, slopes) in zip(predictors, found, strict=True)
    ]


def pack_predictor(pack: Pack, score: str) -> Predictor:
    """One of the pack's scores, with the attention of its MIL network, if it has any."""
    name = pack.score_names[position_of(score, pack.score_names, f"scores of the pack {pack.name}")]
    stack, number, position = next(
        (stack, number, position)
        for stack in pack.scorers.stacks
        for number, network in enumerate(stack.networks)
        for position, target in enumerate(network.targets)
        if name in target.meanings
    )
    alone = stack.only(number)
    targets = stack.networks[number].targets
    target = targets[position]
    first = sum(earlier.outputs for earlier in targets[:position])
    scored = target.scored_outputs[list(target.meanings).index(name)]

    def output(features: Tensor) -> Tensor:
        outputs = alone.tile_outputs(features)[0, first : first + target.outputs].T
        return _log_odds(outputs, scored) if target.classes else outputs[:, 0]

    def attention(features: Tensor) -> Tensor:
        return alone.tile_outputs_and_attention(features)[1, 0, first + scored] / alone.networks[0].temperature

    # A ridge regression is stored as a network whose attention is zero.
    attends = alone.weights["attention.weight"][0, first + scored].any()
    attended = Predictor("attention", pack, "features", attention) if attends else None
    return Predictor(name, pack, "features", output, bool(target.classes), attended)


def model_predictor(pack: Pack, model: TorchModel, positive: str | None = None) -> Predictor:
    """For a model of classes, the probability of `positive`; by default of the second of two."""
    if model.reads not in ("tiles", "features") or model.gives not in ("logits", "probabilities"):
        raise InputError(
            f"a TorchModel reads 'tiles' or 'features' and gives 'logits' or 'probabilities'; got {model.reads!r} "
            f"and {model.gives!r}"
        )
    classes = tuple(map(str, model.classes))
    if len(classes) == 1 or (positive is not None and not classes):
        raise InputError(f"the model names {len(classes)} classes; list all of them, in the order of its outputs")
    if len(classes) > 2 and positive is None:
        raise InputError(f"the model has the classes {some_of(classes, 12)}; choose one with --positive")
    scored = 1 if positive is None else position_of(positive, classes, "model's classes")
    function = _checked(model.function, pack, {1, 2} if len(classes) == 2 else {len(classes) or 1})

    def output(inputs: Tensor) -> Tensor:
        outputs = function(inputs)
        return _log_odds(_logits(outputs, model.gives), scored) if classes else outputs[:, 0]

    attended = None
    if model.attention is not None:
        attention = _checked(model.attention, pack, {1})
        attended = Predictor("attention", pack, model.reads, lambda inputs: attention(inputs)[:, 0])
    return Predictor(classes[scored] if classes else model.name, pack, model.reads, output, bool(classes), attended)


def _log_odds(logits: Tensor, scored: int) -> Tensor:
    others = [column for column in range(logits.shape[1]) if column != scored]
    return logits[:, scored] - logits[:, others].logsumexp(dim=1)


def _logits(outputs: Tensor, gives: str) -> Tensor:
    if gives == "probabilities":
        outputs = torch.cat([1 - outputs, outputs], dim=1) if outputs.shape[1] == 1 else outputs
        return outputs.clamp(min=torch.finfo(outputs.dtype).tiny).log()
    if outputs.shape[1] == 1:
        return torch.cat([torch.zeros_like(outputs), outputs], dim=1)
    if len(outputs) > 1 and (outputs >= 0).all() and ((outputs.sum(dim=1) - 1).abs() < 1e-6).all():
        raise InputError("the model's outputs sum to 1, so they are not logits; add gives='probabilities'")
    return outputs


def _checked(function: Function, pack: Pack, widths: set[int]) -> Function:
    """The function on the pack's device, giving [n, one of `widths`]."""
    # A method, such as `model.attention`, is copied together with its module.
    module = getattr(function, "__self__", function)
    if isinstance(module, nn.Module):
        function, module = copy.deepcopy((function, module))
        module.to(pack.device).eval().requires_grad_(False)

    def checked(inputs: Tensor) -> Tensor:
        try:
            outputs = function(inputs)
        except torch.OutOfMemoryError:
            raise
        except (RuntimeError, AssertionError) as error:
            raise InputError(
                f"the model cannot take an input of shape {list(inputs.shape)} ({error}); check what it `reads`, and "
                f"that it suits the pack {pack.name}"
            ) from error
        shape = list(outputs.shape) if isinstance(outputs, Tensor) else type(outputs).__name__
        one_column = shape == [len(inputs)] and 1 in widths
        if not one_column and shape not in [[len(inputs), width] for width in widths]:
            raise InputError(
                f"for {len(inputs)} {'tiles' if inputs.ndim > 2 else 'vectors'} the model gave {shape}, not a tensor "
                f"[{len(inputs)}, {max(widths)}]; name its `classes`, and let it score each tile by itself"
            )
        return outputs.float().reshape(len(inputs), -1)

    return checked
