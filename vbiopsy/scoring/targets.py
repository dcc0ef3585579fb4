"""What scorers predict, as recorded in scorers.json. Reading it needs no torch."""

from collections import Counter
from pathlib import Path
from typing import Annotated, ClassVar, Self

from pydantic import Field, PositiveFloat, model_validator

from vbiopsy.core.errors import InputError, some_of
from vbiopsy.core.settings import Document, Settings

INDEX_FILE = "scorers.json"


class Target(Settings):
    """A number, or a choice among classes. Two classes give one score: the probability of the second."""

    name: Annotated[str, Field(min_length=1)]
    classes: tuple[str, ...] = ()

    @model_validator(mode="after")
    def _has_a_choice(self) -> Self:
        if len(self.classes) == 1:
            raise ValueError(f"{self.name} has only the class {self.classes[0]}")
        return self

    @property
    def outputs(self) -> int:
        return len(self.classes) or 1

    @property
    def scored_outputs(self) -> range:
        return range(1, 2) if self.outputs == 2 else range(self.outputs)

    @property
    def meanings(self) -> dict[str, str]:
        """What each of this target's scores stands for, by the score's name."""
        if not self.classes:
            return {self.name: "predicted value"}
        if self.outputs == 2:
            return {self.name: f"probability of {self.classes[1]} rather than {self.classes[0]}"}
        return {f"{self.name}_{label}": f"probability of {label}" for label in self.classes}


class Network(Settings):
    """One attention-MIL network, without its weights. Its outputs are those of its targets, in order."""

    targets: Annotated[tuple[Target, ...], Field(min_length=1)]
    temperature: PositiveFloat = 1.0
    gate: Annotated[float, Field(ge=0, lt=1)] = 0.0
    """Tiles whose attention is not above this quantile are left out; 0 keeps all."""

    @property
    def outputs(self) -> int:
        return sum(target.outputs for target in self.targets)


class ScorerIndex(Document):
    FORMAT: ClassVar[str] = "vbiopsy scorer index"

    stacks: tuple[tuple[Network, ...], ...] = ()
    """The networks in each of stack-0.safetensors, stack-1.safetensors and so on."""

    @property
    def targets(self) -> tuple[Target, ...]:
        return tuple(target for stack in self.stacks for network in stack for target in network.targets)

    @property
    def meanings(self) -> dict[str, str]:
        pairs = [pair for target in self.targets for pair in target.meanings.items()]
        repeated = [name for name, count in Counter(name for name, _ in pairs).items() if count > 1]
        if repeated:
            raise InputError(f"several scores would be named {some_of(repeated)}; give each target its own name")
        return dict(pairs)


def read_index(folder: Path) -> ScorerIndex:
    return ScorerIndex.read(folder / INDEX_FILE)
