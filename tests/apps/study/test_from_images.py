"""From SimpleITK images to a mosaic, against `run --model` on the same studies as files."""

import tempfile
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
import SimpleITK as sitk

import vbiopsy
from tests.support.cohorts import QUICK_SETTINGS
from tests.support.dicom import export, slices
from tests.support.mri import array, like, phantom, save
from tests.support.packs import tiny_pack
from vbiopsy import InputError
from vbiopsy.histology.tiles import read_tile
from vbiopsy.mri.dicom.scanner import scanner_of

TIMES_S = (30, 120, 400)
SCANNER = {"Manufacturer": "SIEMENS", "ManufacturerModelName": "Avanto", "MagneticFieldStrength": 15000}


@pytest.fixture(scope="module")
def applied(tmp_path_factory):
    """A model of simulated tables around the phantom's radiomics, and its run on a sound and a doubtful study."""
    root = tmp_path_factory.mktemp("images")
    (root / "quick.yaml").write_text(QUICK_SETTINGS + "encoder: {mosaic_tiles: 4, generator_epochs: 0}\n")
    phases, mask = phantom(phases=4)
    astray = like(mask, np.roll(array(mask), -13, axis=2))
    files = {
        name: save(image, root / f"{name}.mha")
        for name, image in zip(("pre", "post1", "post2", "post3"), phases, strict=True)
    }
    masks = [save(mask, root / "mask.mha"), save(astray, root / "astray.mha")]
    cohort = pd.DataFrame({"patient": ["sound", "doubtful"], "mask": masks, "times": "30 120 400", **files})
    config = root / "quick.yaml"
    usual = vbiopsy.extract_radiomics(cohort[:1], out=root / "run", config=config).radiomics.iloc[0]

    rng = np.random.default_rng(0)
    names = pd.Index([f"p{number}" for number in range(20)], name="patient")
    radiomics = pd.DataFrame(usual.to_numpy() * rng.normal(1, 0.1, (20, len(usual))), names, usual.index)
    histology = pd.DataFrame(rng.normal(size=(20, 64)), names)
    study = vbiopsy.crossval(radiomics, histology, pack=tiny_pack(root / "pack"), folds=2, config=config)
    model = vbiopsy.load_model(study.model.save(root / "model"))
    run = vbiopsy.run(cohort, model=model, out=root / "run", config=config)
    return SimpleNamespace(model=model, run=run, phases=phases, mask=mask, astray=astray, config=config)


def test_two_calls_give_the_commands_radiomics_mosaic_and_scores(applied, tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    run = applied.run
    radiomics = applied.model.radiomics(applied.phases, applied.mask, times_s=TIMES_S, config=applied.config)
    assert [path for path in tmp_path.rglob("*") if path.is_file()] == []
    pd.testing.assert_series_equal(radiomics, run.tables["radiomics"].loc["sound"], check_names=False, rtol=1e-9)

    biopsy = applied.model.biopsy(radiomics)
    np.testing.assert_array_equal(biopsy.mosaic, read_tile(run.folder / "mosaics/sound.png"))
    np.testing.assert_allclose(biopsy.scores, run.scores.loc["sound"], rtol=1e-6)
    intervals = run.tables["intervals"].set_index("score")[list(biopsy.intervals)]
    pd.testing.assert_frame_equal(biopsy.intervals, intervals, rtol=1e-6)

    joined = applied.model.radiomics(
        sitk.JoinSeries(applied.phases), applied.mask, times_s=TIMES_S, config=applied.config
    )
    pd.testing.assert_series_equal(joined, radiomics)


def test_a_study_that_the_command_withholds_is_refused_until_it_is_accepted(applied):
    status = applied.run.statuses[1]
    assert status.status == "needs-review"
    options = {"times_s": TIMES_S, "config": applied.config}
    with pytest.raises(InputError, match=r"needs review.*accept_doubtful=True") as refusal:
        applied.model.radiomics(applied.phases, applied.astray, **options)
    assert status.message.split(";")[0] in str(refusal.value)

    radiomics = applied.model.radiomics(applied.phases, applied.astray, accept_doubtful=True, **options)
    with pytest.raises(InputError, match=r"the tumor's (enhancement|washout) is weaker than usual \(.* percent here"):
        applied.model.biopsy(radiomics)
    cautions = " ".join(applied.model.biopsy(radiomics, extrapolate=True).warnings)
    assert all(words in cautions for words in ("An extrapolation", "Taken without review"))


def test_bad_images_are_refused_by_name(applied):
    phases, mask, measure = applied.phases, applied.mask, applied.model.radiomics
    with pytest.raises(InputError, match=r"post1 got a numpy\.ndarray; give a SimpleITK image"):
        measure([phases[0], array(phases[1])], mask)
    with pytest.raises(InputError, match=r"phases got a numpy\.ndarray; give a list"):
        measure(np.stack([array(phase) for phase in phases]), mask)
    with pytest.raises(InputError, match=r"^mask \(mask\.nrrd\): .*empty"):
        measure(phases, mask * 0)
    with pytest.raises(InputError, match="only one phase"):
        measure(phases[:1], mask)


def test_the_scanner_is_read_from_an_original_image_and_a_file_without_one_says_nothing(tmp_path):
    (image, _), _ = phantom(phases=2)
    derived = slices(image, 2, ImageType=["DERIVED", "SECONDARY"], Manufacturer="Workstation")
    assert scanner_of(export(tmp_path / "study", derived, slices(image, 5, **SCANNER))) == "SIEMENS Avanto, 1.5 T"
    assert scanner_of(save(image, tmp_path / "pre.nii.gz")) == ""
