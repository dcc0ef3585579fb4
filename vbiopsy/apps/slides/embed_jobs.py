"""What `vbiopsy embed` makes a bag of, and the making of one in a worker."""

from dataclasses import dataclass
from functools import partial
from typing import ClassVar

from pydantic import Field

from vbiopsy.core.files import file_digest
from vbiopsy.core.settings import Document
from vbiopsy.core.space import FeatureSpace
from vbiopsy.histology.bags import write_bag
from vbiopsy.histology.outlining import beside
from vbiopsy.histology.parts import Parts, embed_plan
from vbiopsy.histology.plan import Plan
from vbiopsy.histology.settings import HistologySettings
from vbiopsy.histology.slide import UnusableSlide
from vbiopsy.histology.tumor import Choice, NoTumor
from vbiopsy.inputs.auto_roi import load_finder, write_choice
from vbiopsy.packs.tumor import TumorScore
from vbiopsy.runs.resume import Entry
from vbiopsy.runs.tile_store import BagRows, TileStore, slide_state
from vbiopsy.runs.worker_extractor import worker_extractor

RECORD_FILE = "record.json"


class Record(Document):
    """What a job made."""

    FORMAT: ClassVar[str] = "vbiopsy embedding record"

    message: str
    n_tiles: int = 0
    mean: tuple[float, ...] = ()
    left_out: tuple[str, ...] = ()
    is_final: bool = False
    """Whether every file was either read whole or found to hold no tumor."""
    digests: dict[str, str] = Field(default_factory=dict)
    """Of each output, by its name in the results folder."""


@dataclass(frozen=True)
class BagJob:
    name: str
    stem: str
    plan: Plan
    space: FeatureSpace
    device: str
    settings: HistologySettings
    entry: Entry
    store: TileStore
    tumor_score: TumorScore | None = None
    of_patient: bool = False
    """Whether the bag is a patient's, in a cohort table."""

    @property
    def bag_name(self) -> str:
        return f"bags/{self.stem}.h5"

    def outline_name(self, slide: str) -> str:
        is_one_file = not self.of_patient and len(self.plan.items) == 1
        return beside(self.name, slide) if is_one_file else f"{self.stem}/{slide}"


def make_bag(job: BagJob) -> None:
    """Fill the job's entry with its outputs, laid out as in the results folder, and a record."""
    extractor = partial(worker_extractor, job.space, job.device, job.settings.extractor_weights)
    states = {item.name: slide_state(item.path) for item in job.plan.items if job.plan.kind == "slide"}
    with job.entry.writing() as entry:
        pictures = entry / "thumbnails" / job.stem

        def show(choice: Choice) -> None:
            write_choice(choice, job.name, job.outline_name(choice.name), entry.joinpath)

        finder = load_finder(job.tumor_score, job.settings, job.device, show) if job.tumor_score else None
        try:
            parts = embed_plan(job.plan, job.space, extractor, job.settings, pictures, finder, job.store)
        except UnusableSlide as error:  # Its thumbnail helps most of all.
            record = Record(message=str(error), is_final=isinstance(error, NoTumor))
        else:
            bag = parts.bag
            write_bag(entry / job.bag_name, bag)
            if job.plan.kind == "slide":
                _refer_to_bag(job, parts, file_digest(entry / job.bag_name), states)
            record = Record(
                message="; ".join(parts.notes),
                n_tiles=len(bag.features),
                mean=bag.mean.tolist(),
                left_out=parts.left_out,
                is_final=parts.is_final,
            )
        if len(job.plan.items) == 1:
            for only in pictures.glob("*.png"):
                only.rename(pictures.with_name(f"{job.stem}.png"))
        digests = {file.relative_to(entry).as_posix(): file_digest(file) for file in entry.rglob("*") if file.is_file()}
        record.model_copy(update={"digests": digests}).write(entry / RECORD_FILE)


def _refer_to_bag(job: BagJob, parts: Parts, digest: str, states: dict[str, str]) -> None:
    """Later commands then take these tiles' features from the bag, while each slide is as it was before it was read."""
    slides = {item.name: item.path for item in job.plan.items}
    start = 0
    for part in parts.parts:
        bag = part.bag
        (origin,) = bag.origins
        assert origin.side_px
        assert bag.centers_px is not None
        rows = BagRows(name=job.bag_name, digest=digest, start=start, stop=start + origin.n_tiles)
        shelf = job.store.shelf(slides[part.name], bag.space, int(origin.side_px))
        if shelf.state == states[part.name]:
            shelf.refer_to(rows, bag.centers_px)
        start = rows.stop
