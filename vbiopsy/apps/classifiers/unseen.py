"""Which patients a generator has seen. They may be trained on, and are never tested."""

from pathlib import Path

import numpy as np

from vbiopsy.classifiers.balance import assign_folds
from vbiopsy.core.barcodes import barcode_patient
from vbiopsy.core.errors import InputError, some_of
from vbiopsy.core.tables import read_table
from vbiopsy.core.tables.held import exists
from vbiopsy.inputs.file_table import describe_files
from vbiopsy.inputs.join import identity
from vbiopsy.inputs.labelled_tiles import LabelledTiles
from vbiopsy.inputs.tile_collection import find_images
from vbiopsy.packs.published import PUBLISHED

NOBODY = "nobody"


def seen_by_generator(read: LabelledTiles, saw: Path | str) -> np.ndarray:
    """A mask of all the tiles of each patient whom `saw` names, or of whom it names or holds an image."""
    if str(saw).casefold() == NOBODY:
        return np.zeros(len(read), bool)
    if not exists(Path(saw)):
        raise InputError(
            f"--generator-saw got {str(saw)!r}; give a table of the patients whose images trained the pack's "
            f"generator, the folder of those images, or `{NOBODY}` if it saw none of these patients"
        )
    if Path(saw).is_dir():
        found = find_images(saw)
        names = {name for file in found.files for name in file.relative_to(found.root).with_suffix("").parts}
        names |= set(describe_files(found, None, None).groups)
    else:
        table = read_table(saw)
        # Any cell may be the identifier, and a bare list has its first one where the header would be.
        names = {str(cell) for cell in (*table.columns, *table.stack().dropna())}
        names |= {Path(name).stem for name in names}
    names = {each.casefold() for name in names for each in (name, identity(name))}
    named = read.known_as(lambda name: name.casefold() in names) != ""
    named |= np.array([place.file.stem.casefold() in names for place in read.places])
    if not named.any():
        raise InputError(
            f"{saw} names none of these patients ({some_of(np.unique(read.groups), 3)}) or their images; write them "
            f"the same way or, if the generator saw none of them, give --generator-saw {NOBODY}"
        )
    return np.isin(read.groups, read.groups[named])


def refuse_untrue_nobody(read: LabelledTiles, saw: Path | str, pack_name: str) -> None:
    """The published generators learned from TCGA. A pack that gained scorers is named `<its start>+<its folder>`."""
    of_tcga = sorted(set(read.groups[read.known_as(lambda name: bool(barcode_patient(name))) != ""]))
    if of_tcga and str(saw).casefold() == NOBODY and pack_name.partition("+")[0] in PUBLISHED:
        raise InputError(
            f"the generator of {pack_name} was trained on TCGA, and {len(of_tcga)} of these patients are TCGA's "
            f"({some_of(of_tcga, 3)}); give --generator-saw a table of them, or choose another --pack"
        )


def unseen_folds(read: LabelledTiles, seen: np.ndarray, count: int, seed: int) -> np.ndarray:
    """Each tile's fold, from 1; or 0 where the generator saw the patient."""
    patients = len(set(read.groups[~seen]))
    if patients < count:
        raise InputError(
            f"the generator saw all but {patients} of these patients, too few to test in {count} folds; "
            "lower --folds, or train a generator without the patients who are to be tested"
        )
    if count == 1 and not seen.any():
        raise InputError("one fold would test everyone and leave nobody to train on; give --folds 2 or more")
    folds = np.zeros(len(read), int)
    folds[~seen] = assign_folds(read.labels.rows(~seen), read.groups[~seen], count, seed) + 1
    return folds
