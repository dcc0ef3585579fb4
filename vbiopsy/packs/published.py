"""The published HistoXGAN packs: where they are kept, and on what terms."""

from dataclasses import dataclass

_GENERATORS_AND_SCORERS, _LATER_GENERATORS = "15873924", "17161283"
_NON_COMMERCIAL_GPL = "GPL-3.0, and its authors allow only non-commercial academic use"


@dataclass(frozen=True)
class PublishedPack:
    extractor: str
    record: str
    """The Zenodo record that holds the generator."""
    extractor_licence: str
    has_scorers: bool = False


PUBLISHED = {
    f"histoxgan-{pack.extractor}": pack
    for pack in (
        PublishedPack("ctranspath", _GENERATORS_AND_SCORERS, _NON_COMMERCIAL_GPL, has_scorers=True),
        PublishedPack("retccl", _GENERATORS_AND_SCORERS, _NON_COMMERCIAL_GPL),
        PublishedPack("uni", _LATER_GENERATORS, "CC-BY-NC-ND-4.0, with access on request"),
        PublishedPack("uni2", _LATER_GENERATORS, "CC-BY-NC-ND-4.0, with access on request"),
        PublishedPack("hoptimus0", _LATER_GENERATORS, "Apache-2.0, with access on request"),
    )
}
