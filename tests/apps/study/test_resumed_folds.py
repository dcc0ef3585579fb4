from dataclasses import replace
from unittest import mock

import pytest

import vbiopsy
from tests.support.packs import tiny_pack
from tests.support.studies import studied, study_inputs
from vbiopsy.encoder import validation

SETTINGS = {"encoder": {"mosaic_tiles": 4, "generator_epochs": 0}, "folds": 3, "extra_tiles": 1}


@pytest.fixture(scope="module")
def pack(tmp_path_factory):
    folder = tmp_path_factory.mktemp("resumed") / "pack"
    tiny_pack(folder)
    return vbiopsy.load_pack(folder)


def folds_fitted(inputs, out, pack, killed_after=None, **changes):
    fit_encoder = validation.fit_encoder

    def fit_or_die(*arguments):
        if killed_after is not None and counted.call_count > killed_after:
            raise KeyboardInterrupt
        return fit_encoder(*arguments)

    with mock.patch.object(validation, "fit_encoder", side_effect=fit_or_die) as counted:
        studied(inputs, out, pack, **SETTINGS | changes)
    return counted.call_count


def outputs(folder):
    files = [path for path in folder.rglob("*") if path.is_file() and ".vbiopsy" not in path.parts]
    return {path.relative_to(folder): path.read_bytes() for path in files}


def test_a_killed_study_goes_on_from_its_last_finished_fold_to_the_same_files(pack, tmp_path):
    inputs = study_inputs(targets=64)
    assert folds_fitted(inputs, tmp_path / "whole", pack) == 3
    with pytest.raises(KeyboardInterrupt):
        folds_fitted(inputs, tmp_path / "killed", pack, killed_after=2)
    assert not outputs(tmp_path / "killed")
    assert folds_fitted(inputs, tmp_path / "killed", pack) == 1
    assert len(list(tmp_path.glob("killed/mosaics/*.png"))) == 30
    assert outputs(tmp_path / "killed") == outputs(tmp_path / "whole")
    assert not (tmp_path / "killed/.vbiopsy/cache/unfinished").exists()


@pytest.mark.parametrize("changed", ["radiomics", "histology", "setting"])
def test_the_folds_of_another_study_are_not_reused(changed, tmp_path):
    inputs = study_inputs()
    with pytest.raises(KeyboardInterrupt):
        folds_fitted(inputs, tmp_path, None, killed_after=2)
    if changed == "setting":
        assert folds_fitted(inputs, tmp_path, None, coverage=0.8) == 3
    else:
        table = getattr(inputs, changed).copy()
        table.iloc[3, 2] += 1e-9
        assert folds_fitted(replace(inputs, **{changed: table}), tmp_path, None) == 3


@pytest.mark.parametrize("file", ["arrays.safetensors", "record.json"])
def test_a_fold_that_was_stored_damaged_is_fitted_again(file, tmp_path):
    inputs = study_inputs()
    with pytest.raises(KeyboardInterrupt):
        folds_fitted(inputs, tmp_path, None, killed_after=2)
    next(tmp_path.glob(f".vbiopsy/cache/unfinished/**/{file}")).write_bytes(b"")
    assert folds_fitted(inputs, tmp_path, None) == 2
