import json
import shutil

import numpy as np
import pandas as pd
import pytest
import timm
from scipy import ndimage
from scipy.spatial.distance import cdist

import vbiopsy as package
from tests.support.classifiers import TINY_BACKBONE, tiny_weights, write_labelled_tiles
from tests.support.cli import vbiopsy
from tests.support.packs import tiny_pack
from vbiopsy.classifiers.settings import PAPER_RECIPE
from vbiopsy.histology.tiles import orient, read_tile, write_tile
from vbiopsy.packs.pack import Pack


def write_textured(folder, patients, seed):
    """Labelled tiles with a grain of their own, as the search for copies needs."""
    table = write_labelled_tiles(folder, patients, tiles_each=2, seed=seed)
    grain = ndimage.gaussian_filter(np.random.default_rng(seed).normal(size=(len(table), 32, 32, 1)), (0, 1, 1, 0))
    for name, own in zip(table.file, grain, strict=True):
        write_tile(folder / name, (read_tile(folder / name) + 50 * own).clip(0, 255).astype(np.uint8), False)
    table = table.assign(patient=table.patient + f"-{seed}", site=np.where(table.index < patients, "<north>", "$s$"))
    table.to_csv(folder / "labels.csv", index=False)
    return np.stack([read_tile(folder / name) for name in table.file])


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    folder = tmp_path_factory.mktemp("classifier")
    write_textured(folder / "seen", 12, 0)
    write_textured(folder / "new", 12, 1)
    tiny_pack(folder / "pack")
    tiny_weights(folder)
    return folder


def backbone(home):
    return "--backbone", TINY_BACKBONE, "--weights", home / "backbone.safetensors"


@pytest.fixture(scope="module")
def trained(home):
    ran = vbiopsy("train", "classifier", home / "seen", "--out", home / "trained", "--folds", 3, *backbone(home))
    assert ran.status == 0, ran.output
    assert "by patient: AUROC 1.000" in ran.output
    return home / "trained"


def evaluate(home, out, tiles="new", **options):
    judge = {"backbone": TINY_BACKBONE, "weights": home / "backbone.safetensors"}
    return package.evaluate(home / tiles, out=out, pack=home / "pack", **judge, **options)


def test_training_leaves_out_of_fold_scores_and_a_classifier(home, trained):
    tiles, patients = pd.read_csv(trained / "tile_scores.csv"), pd.read_csv(trained / "scores.csv", index_col=0)
    assert (tiles.groupby("patient").fold.nunique() == 1).all()
    assert (pd.crosstab(tiles.fold, tiles.true_label) == 4).all(axis=None)
    assert patients.label.to_numpy() == pytest.approx(tiles.groupby("patient").label.mean().to_numpy())
    performance = pd.read_csv(trained / "performance.csv", index_col="level")
    assert performance.n.to_dict() == {"patient": 12, "tile": 24}
    assert (performance.auroc_low < 0.9).all()
    new = [read_tile(home / "new" / name) for name in ("p00_0.png", "p01_0.png")]
    assert package.load_classifier(trained).score(new).label.round().tolist() == [0, 1]


def test_a_number_is_learned_from_another_classifiers_start(home, trained, tmp_path):
    table = pd.read_csv(home / "new/labels.csv")
    table.assign(gene=(table.label == "pink") * 5 + table.index // 2 / 20).to_csv(tmp_path / "genes.csv")
    options = {"labels": tmp_path / "genes.csv", "target": "gene", "folds": 2, "augment": False}
    result = package.train_classifier(home / "new", out=tmp_path / "out", start=trained, **options)
    assert result.performance.r.item() > 0.9
    assert pd.read_csv(tmp_path / "out/patients.csv").tiles.value_counts().to_dict() == {0: 12, 2: 12}
    files = {"labels": tmp_path / "genes.csv", "start": trained, "config": tmp_path / "out/config.yaml"}
    again = package.train_classifier(home / "new", out=tmp_path / "again", **files)
    pd.testing.assert_frame_equal(again.performance, result.performance)


def test_a_kept_head_is_reported_as_kept_and_the_start_is_never_replaced(home, trained, tmp_path):
    options = {"start": str(trained), "folds": 0, "layers": "last", "epochs": 1, "augment": False}
    package.train_classifier(home / "new", out=tmp_path, **options)
    report = (tmp_path / "report.html").read_text()
    assert "head was kept" in report
    assert "head was fitted" not in report
    assert "head was fitted" in (trained / "report.html").read_text()
    assert "layers: last" in (tmp_path / "config.yaml").read_text()
    for folder in (trained, tmp_path):
        assert not [file for file in folder.rglob("*.*") if file.is_file() and bytes(home) in file.read_bytes()]
    with pytest.raises(package.InputError, match="is an input of this command"):
        package.train_classifier(home / "new", out=trained, **options)


def test_patients_whom_the_start_learned_from_are_not_cross_validated_even_two_stages_later(home, tmp_path):
    first = {"backbone": TINY_BACKBONE, "weights": home / "backbone.safetensors", "stain": "reinhard"}
    common = {"folds": 0, "augment": False}
    package.train_classifier(home / "seen", out=tmp_path / "first", **first, **common)
    second = package.train_classifier(home / "new", out=tmp_path / "second", start=tmp_path / "first", **common)
    assert second.classifier.spec.stain == "reinhard"
    for start in ("first", "second"):
        with pytest.raises(package.InputError, match="learned from 12 of these patients"):
            package.train_classifier(home / "seen", out=tmp_path / "out", start=tmp_path / start, layers="last")


def test_the_papers_backbone_can_be_fetched_from_the_hub():
    config = timm.get_pretrained_cfg(PAPER_RECIPE["backbone"].removeprefix("timm:"))
    assert config.hf_hub_id
    assert config.input_size[-1] == PAPER_RECIPE["tile_px"]


def test_options_override_the_papers_recipe(home, tmp_path):
    options = "--recipe", "paper", "--tile-px", 32, "--epochs", 1, "--folds", 0, "--no-augment", *backbone(home)
    ran = vbiopsy("train", "classifier", home / "seen", "--out", tmp_path, *options)
    assert (ran.status, "not cross-validated" in ran.output) == (0, True)
    record = json.loads((tmp_path / "training.json").read_text())
    assert [record[key] for key in ("layers", "epochs", "batch", "learning_rate")] == ["all", 1, 32, 1e-4]
    assert not (tmp_path / "scores.csv").exists()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (("--folds", 1), "2 or more"),
        (("--folds", 13), "12 patients cannot fill 13 folds"),
        (("--epochs", 2), "no effect on a head alone"),
        (("--layers", "some"), "'head', 'last' or 'all'"),
        (("--backbone", "timm:nothing"), "timm has no model"),
        (("--group", "label", "--folds", 2), "without the patients of fold 1"),
    ],
)
def test_bad_options_end_with_a_message(home, tmp_path, options, message):
    ran = vbiopsy("train", "classifier", home / "seen", "--out", tmp_path, *backbone(home), "--no-augment", *options)
    assert (ran.status, message in ran.output) == (2, True), ran.output


def test_a_fault_of_the_training_tiles_names_their_own_options(home, tmp_path):
    with pytest.raises(package.InputError, match=r"cannot be applied to tiles.*--training-mpp and --training-roi"):
        evaluate(home, tmp_path, training=home / "seen", training_roi=home / "seen")


def test_a_generator_that_memorized_its_training_tiles_is_caught(home, tmp_path, monkeypatch):
    training = np.stack([read_tile(file) for file in sorted((home / "seen").glob("*.png"))])

    def recall(pack, features, together=False):
        return orient(training[cdist(features, pack.embed(training), "cityblock").argmin(1)], 3)

    monkeypatch.setattr(Pack, "reconstruct", recall)
    result = evaluate(home, tmp_path, training=home / "seen", target="label", cohort="site", folds=2)
    assert result.copies.groupby("kind")["copy"].mean().to_dict() == {
        "redrawn": 1,
        "redrawn training tile": 1,
        "real": 0,
    }
    assert "48 of 48 drawn tiles are copies of a training tile" in result.headline
    assert result.errors.cohort.tolist() == result.agreement.cohort.tolist() == ["$s$", "<north>", "all"]
    assert (result.agreement.r > 0.9).all()
    assert (result.agreement.auroc_redrawn == 1).all()
    assert "<north>" not in (tmp_path / "report.html").read_text(encoding="utf-8")


def test_an_untrained_generator_is_shown_up_and_a_bad_file_stops_nothing(home, trained, tmp_path):
    shutil.copytree(home / "new", tmp_path / "tiles")
    (tmp_path / "tiles/p00_0.png").write_bytes(b"")
    options = "--pack", home / "pack", "--classifier", trained, "--training", home / "seen", *backbone(home)
    ran = vbiopsy("evaluate", tmp_path / "tiles", "--out", tmp_path / "out", *options)
    assert ran.status == 1, ran.output
    assert "No drawn tile is a copy of a training tile. Artifacts repeat" in ran.output
    errors, each, agreement, distances = (
        pd.read_csv(tmp_path / f"out/{name}.csv") for name in ("errors", "tile_errors", "agreement", "distances")
    )
    assert errors.feature_l1.item() > errors.constant.item() > errors.nearest_tile.item()
    assert agreement.auroc_real.item() == 1
    assert (distances.redrawn > distances.floor).all()
    pack = package.load_pack(home / "pack")
    features = pack.embed(read_tile(home / "new/p00_1.png")[None])
    assert each.feature_l1[0] == pytest.approx(np.abs(pack.redraw(features) - features).mean(), rel=1e-3)


def test_tiles_that_the_generator_or_the_classifier_has_seen_are_called_out(home, trained, tmp_path):
    result = evaluate(home, tmp_path, "seen", training=home / "seen", classifier=trained, sample=12)
    assert result.errors[["patients", "tiles"]].to_numpy().tolist() == [[12, 12]]
    assert result.agreement.auroc_real.isna().all()
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert "12 of the 12 evaluated tiles are among the training tiles" in page
    assert "The classifier was trained on 12 of these patients" in page
    again = evaluate(
        home, tmp_path, "seen", training=home / "seen", classifier=trained, config=tmp_path / "config.yaml"
    )
    pd.testing.assert_frame_equal(again.errors, result.errors)
