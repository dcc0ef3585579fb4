"""Finding, reading and identifying an extractor's weights."""

import hashlib
from pathlib import Path

from huggingface_hub import hf_hub_download, try_to_load_from_cache
from huggingface_hub.errors import GatedRepoError, RemoteEntryNotFoundError
from torch import Tensor

from vbiopsy.core.errors import InputError
from vbiopsy.learn.weights import read_tensors, read_torch_file

_WRAPPERS = ("model", "state_dict")


class NoWeights(InputError):
    """The hub does not give the weights. `on_hub` is what would make it, and `option` takes a local file instead."""

    def __init__(self, cause: str, on_hub: str = "", option: str = "the setting histology.extractor_weights") -> None:
        local = f"give a local copy of the weights file ({option})"
        super().__init__(cause, f"{on_hub}, or {local}" if on_hub else local)
        self.on_hub = on_hub


def hub_file(repository: str, *filenames: str) -> Path:
    """The first of these files that the repository has. One that is cached is used without touching the network."""
    for filename in filenames:
        if isinstance(cached := try_to_load_from_cache(repository, filename), str):
            return Path(cached)
    for filename in filenames:
        try:
            return Path(hf_hub_download(repository, filename))
        except RemoteEntryNotFoundError:
            continue
        except GatedRepoError as error:
            on_hub = (
                f"ask for access at https://huggingface.co/{repository}, "
                "then sign in with `hf auth login` (or set HF_TOKEN)"
            )
            raise NoWeights(f"{repository} is gated", on_hub) from error
        except Exception as error:  # The hub passes on the errors of its HTTP library, which share no base.
            raise NoWeights(
                f"{filename} of {repository} is not cached and could not be downloaded from the Hugging Face hub "
                f"({type(error).__name__})",
                "run once with network access",
            ) from error
    raise NoWeights(f"{repository} on the Hugging Face hub has no {' or '.join(filenames)}")


def read_weights(path: Path) -> dict[str, Tensor]:
    """The learned tensors of a safetensors or torch file, in float32. Nothing in the file is run."""
    if not path.is_file():
        raise InputError(f"the weights file {path} does not exist", "check the path")
    remedy = "download it again, or save the state dict alone"
    content = read_tensors(path) if path.suffix.lower() == ".safetensors" else read_torch_file(path, remedy)
    for wrapper in _WRAPPERS:
        if isinstance(content, dict) and isinstance(content.get(wrapper), dict):
            content = content[wrapper]
    if not isinstance(content, dict) or not all(isinstance(value, Tensor) for value in content.values()):
        raise InputError(f"{path} holds no state dict (names and tensors)", "save the model's state dict alone")
    return {name.removeprefix("module."): value.float() for name, value in content.items() if is_learned(name, value)}


def is_learned(name: str, tensor: Tensor) -> bool:
    """False for counters, index tables and attention masks, which some timm versions save and others do not."""
    return tensor.is_floating_point() and not name.endswith("attn_mask")


def weights_digest(tensors: dict[str, Tensor]) -> str:
    """SHA-256 of the names, shapes and float32 values, in order of name. Stored files hold it: it must never change."""
    digest = hashlib.sha256()
    for name, tensor in sorted(tensors.items()):
        digest.update(f"{name}:{','.join(map(str, tensor.shape))}\n".encode())
        digest.update(tensor.detach().contiguous().numpy().astype("<f4", copy=False).reshape(-1).data)
    return digest.hexdigest()
