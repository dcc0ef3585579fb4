"""Which pack a command uses: the one that is named, else the one that its results folder used, else the default."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from vbiopsy.core.errors import InputError
from vbiopsy.core.files import atomic_file
from vbiopsy.core.places import alias_of, place_of
from vbiopsy.core.progress import announce
from vbiopsy.packs.manifest import default_pack, find_pack, named_packs, read_manifest
from vbiopsy.runs.config import Config, read_recorded_config, resolve_config
from vbiopsy.runs.folder import PRIVATE, ResultsFolder, writer_of
from vbiopsy.runs.options import Options

if TYPE_CHECKING:
    from vbiopsy.packs.pack import Pack

Given = TypeVar("Given", bound=Options)

_UNFINISHED = f"{PRIVATE}/pack"


def settle_pack(config: Config, out: Path | str | None) -> Config:
    """The settings with their pack filled in, so that config.yaml records it. The command's first line names it."""
    why = ""
    if config.pack is None:
        earlier = None if out is None else earlier_pack(Path(out))
        config = resolve_config(config, pack=earlier or default_pack())
        why = ", as before in this folder" if earlier else ", the default"
    try:
        folder = find_pack(config.pack)
    except InputError as error:
        if not why:
            raise
        raise InputError(f"the results in {out} were made with a pack that is gone; give --pack ({error})") from error
    announce_pack(folder, why)
    return config


def announce_pack(folder: Path, why: str = "") -> None:
    announce(f"Pack: {read_manifest(folder).name}{why}")


def with_pack(options: Given) -> tuple[Given, "Pack"]:
    """The options with their pack filled in, and that pack, loaded."""
    from vbiopsy.packs.pack import load_pack

    config = settle_pack(options.config, vars(options).get("out"))
    return options.with_config(config), load_pack(config.pack, config.device, config.histology.extractor_weights)


@contextmanager
def remembering_pack(folder: ResultsFolder, config: Config) -> Iterator[None]:
    """For long work: config.yaml is written only at its end, and a repeat after a kill should go on with this pack."""
    note = folder.path / _UNFINISHED
    if config.pack:
        with atomic_file(note) as temporary:
            temporary.write_text(config.pack if config.pack in named_packs() else alias_of(config.pack), "utf-8")
    yield
    note.unlink(missing_ok=True)


def recorded_pack(results: Path) -> str | None:
    """The pack that made the results in this folder."""
    recorded = results / "config.yaml"
    return read_recorded_config(recorded).pack if writer_of(recorded) else None


def earlier_pack(results: Path) -> str | None:
    unfinished = results / _UNFINISHED
    return place_of(unfinished.read_text("utf-8")) if unfinished.is_file() else recorded_pack(results)
