"""Commands that look at their table's path give the same files for a DataFrame, and `load_results` opens them."""

import os
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import vbiopsy
from tests.support.mri import phantom, save
from tests.support.packs import tiny_pack
from vbiopsy.histology.tiles import write_tile

RNG = np.random.default_rng(0)
NAMES = pd.Index([f"{number:03d}" for number in range(40)], name="patient")
FEATURES = pd.DataFrame(RNG.normal(size=(40, 64)), NAMES).add_prefix("Feature_")
LABELS = pd.DataFrame({"marker": np.where(FEATURES["Feature_0"] > 0, 1.0, 0.0), "age": RNG.normal(60, 9, 40)}, NAMES)
LABELS.iloc[0, 0] = np.nan
FILES = pd.DataFrame({"file": [f"tiles/{name}.png" for name in NAMES[:4]], "label": list("abab")})
COHORT = pd.DataFrame({"patient": ["007"], "histology": "tiles", "pre": "0.mha", "post1": "1.mha", "mask": "2.mha"})
CALLS = {
    "score": {"input": FEATURES, "pack": "pack"},
    "screen": {"features": FEATURES, "labels": LABELS, "target": "marker", "permutations": 199, "shuffles": 0},
    "bayesian_network": {"scores": FEATURES.iloc[:, :1], "clinical": LABELS, "event": "marker"},
    "explain_reader_sheet": {"images": "tiles", "labels": FILES, "group": "file"},
    "embed": {"input": COHORT, "pack": "pack", "workers": 1},
    "check": {"cohort": COHORT, "pack": "pack", "workers": 1},
}


@pytest.fixture(scope="module")
def inputs(tmp_path_factory):
    root = tmp_path_factory.mktemp("inputs")
    tiny_pack(root / "pack")
    for file in FILES["file"]:
        write_tile(root / file, RNG.integers(60, 200, (32, 32, 3), np.uint8), synthetic=False)
    phases, mask = phantom(phases=2)
    for number, image in enumerate([*phases, mask]):
        save(image, root / f"{number}.mha")
    return root


@pytest.mark.parametrize("name", CALLS)
def test_a_dataframe_gives_the_files_tables(name, inputs, tmp_path, monkeypatch):
    monkeypatch.chdir(inputs)
    function, given = getattr(vbiopsy, name), CALLS[name]
    as_files = dict(given)
    for option, value in given.items():
        if isinstance(value, pd.DataFrame):
            as_files[option] = Path(f"{option}.csv")
            value.to_csv(as_files[option], index=value.index.name is not None)
    returned = function(**given, out=tmp_path / "frames")
    function(**as_files, out=tmp_path / "files")

    of_frames, of_files = (vbiopsy.load_results(tmp_path / folder) for folder in ("frames", "files"))
    written = sorted(file.relative_to(of_files.folder) for file in of_files.folder.rglob("*.csv"))
    assert written
    for file in written:
        assert (of_frames.folder / file).read_text() == (of_files.folder / file).read_text(), file
    assert of_frames.command == function.options.COMMAND
    assert name == "check" or of_frames.headline == returned.headline.replace(f"{tmp_path}{os.sep}", "")
    assert all(table in of_frames._repr_html_() for table in dict(of_frames.tables))
