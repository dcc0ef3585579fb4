"""Slideflow's attention-MIL models as scorers. Their files are read as data; nothing in them is run."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ValidationError
from torch import Tensor

from vbiopsy.core.errors import InputError, naming, some_of
from vbiopsy.core.settings import explain
from vbiopsy.learn.weights import read_torch_file
from vbiopsy.scoring.stack import Stack
from vbiopsy.scoring.targets import Network, Target

PARAMS_FILE = "mil_params.json"
WEIGHT_FILES = ("models/best_valid.pth", "results/s_0_checkpoint.pt")
FOLDER_PREFIX = "attention_mil-"
_REGRESSION_LOSSES = ("mse", "mae", "huber")
_BATCH_NORM_EPSILON = 1e-5


class _ModelOptions(BaseModel):
    temperature: float = 1.0
    attention_gate: float = 0.0


class _Training(BaseModel):
    model: str
    model_kwargs: _ModelOptions | None = None
    loss: str | None = None


class _Params(BaseModel, coerce_numbers_to_str=True):
    params: _Training
    outcomes: str | list[str]
    outcome_labels: dict[int, str | bool] | None = None
    bags_extractor: dict[str, Any] | None = None


@dataclass(frozen=True)
class SlideflowModel:
    folder: Path
    stack: Stack
    bags_config: dict[str, Any]
    """Slideflow's record of how the training bags were made; empty where the model has none."""


def find_models(root: Path) -> list[Path]:
    return sorted(path.parent for path in root.rglob(PARAMS_FILE))


def read_model(folder: Path) -> SlideflowModel:
    """A classifier is named after its folder, less `attention_mil-`; a regression's scores after its outcomes."""
    try:
        params = _Params.model_validate_json((folder / PARAMS_FILE).read_bytes())
        if params.params.model.lower() != "attention_mil":
            raise InputError(
                f"{folder} holds a {params.params.model} model, and only attention_mil is read", "remove it"
            )
        weights = _convert(_read_tensors(folder), folder)
        options = params.params.model_kwargs or _ModelOptions()
        targets = _targets(params, folder, outputs=weights["head.bias"].shape[1])
        network = Network(targets=targets, temperature=options.temperature, gate=options.attention_gate)
    except ValidationError as error:
        raise InputError(
            f"{folder / PARAMS_FILE} is not as Slideflow writes it ({explain(error)})", "check it"
        ) from error
    with naming(folder):
        return SlideflowModel(folder, Stack((network,), weights), params.bags_extractor or {})


def _targets(params: _Params, folder: Path, outputs: int) -> tuple[Target, ...]:
    loss = params.params.loss or "cross_entropy"
    if loss in _REGRESSION_LOSSES:
        names = [params.outcomes] if isinstance(params.outcomes, str) else params.outcomes
        return tuple(Target(name=name) for name in names)
    if loss != "cross_entropy":
        raise InputError(f"{folder} was trained with the loss {loss}, whose outputs vbiopsy cannot read", "remove it")
    labels = params.outcome_labels or {number: f"class {number}" for number in range(outputs)}
    if sorted(labels) != list(range(outputs)):
        raise InputError(f"{folder} has {outputs} outputs but labels for {some_of(labels)}", f"check {PARAMS_FILE}")
    name = folder.resolve().name.split(FOLDER_PREFIX, 1)[-1]
    return (Target(name=name, classes=tuple(str(labels[number]) for number in range(outputs))),)


def _read_tensors(folder: Path) -> dict[str, Tensor]:
    path = next((folder / name for name in WEIGHT_FILES if (folder / name).is_file()), None)
    if path is None:
        raise InputError(f"{folder} has no {' or '.join(WEIGHT_FILES)}", "copy the whole model folder")
    tensors = read_torch_file(path, "copy it again")
    if not isinstance(tensors, dict) or not all(isinstance(value, Tensor) for value in tensors.values()):
        raise InputError(f"{path} holds no state dict (names and tensors)", "copy it again")
    return tensors


def _convert(tensors: dict[str, Tensor], folder: Path) -> dict[str, Tensor]:
    """Fold the batch norm into the head, and give every output the network's one attention."""
    try:
        norm = {key: tensors[f"head.1.{key}"].double() for key in ("weight", "bias", "running_mean", "running_var")}
        gain = norm["weight"] / (norm["running_var"] + _BATCH_NORM_EPSILON).sqrt()
        head = tensors["head.3.weight"].double()
        weights = {
            "encoder.weight": tensors["encoder.0.weight"],
            "encoder.bias": tensors["encoder.0.bias"],
            "attention_hidden.weight": tensors["attention.0.weight"],
            "attention_hidden.bias": tensors["attention.0.bias"],
            "attention.weight": tensors["attention.2.weight"].repeat(len(head), 1),
            "attention.bias": tensors["attention.2.bias"].repeat(len(head)),
            "head.weight": head * gain,
            "head.bias": tensors["head.3.bias"] + head @ (norm["bias"] - norm["running_mean"] * gain),
        }
    except (KeyError, RuntimeError, TypeError) as error:
        raise InputError(f"the weights in {folder} are not those of attention_mil ({error})", "check them") from error
    if not all(tensor.isfinite().all() for tensor in weights.values()):
        raise InputError(f"the weights in {folder} hold NaN or infinity", "remove that model")
    return {key: tensor.detach().float()[None] for key, tensor in weights.items()}
