import numpy as np
import pandas as pd
import pytest
import torch

from tests.support.classifiers import write_labelled_tiles
from tests.support.cli import vbiopsy
from vbiopsy import InputError, classify, train_augmented
from vbiopsy.apps.classifiers.augmentation import choose_patches
from vbiopsy.apps.classifiers.patches import PatchMaker
from vbiopsy.apps.classifiers.unseen import seen_by_generator
from vbiopsy.histology.tiles import is_synthetic, read_tile, write_tile
from vbiopsy.inputs.labelled_tiles import read_labelled_tiles
from vbiopsy.packs.pack import Pack


@pytest.fixture(scope="module")
def tiles(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tiles")
    write_labelled_tiles(folder, patients=16, tiles_each=2)
    return folder


def test_patches_are_chosen_by_what_was_drawn_and_not_by_what_was_asked():
    random, aggressive = np.random.default_rng(0), np.arange(80) < 40
    features = 100 + random.normal(size=(80, 8)) + 6 * np.outer(aggressive, np.eye(8)[0])

    def redraw(vectors):
        """A generator that draws the other class wherever the second feature is low."""
        return vectors - 6 * np.outer(vectors[:, 1] < 100, np.eye(8)[0])

    chosen = choose_patches(features, aggressive, np.arange(80) // 4, redraw, 30, 120, random)
    assert (chosen.vectors[:, 1] >= 100).all()
    assert aggressive[chosen.anchors].all()
    assert chosen.similarity.min() >= chosen.rejected_similarity.max() > 0 > chosen.rejected_similarity.min()
    assert len(np.unique(np.r_[chosen.vectors, features], axis=0)) == 30 + 80


def test_nothing_of_a_tested_patient_reaches_the_generator_or_either_classifier(
    tiles, pack, backbone, tmp_path, monkeypatch, fits
):
    embedded, steps, embed, make, step = [], [], Pack.embed, PatchMaker.make, torch.optim.AdamW.step

    def make_afresh(maker, *given):
        embedded.append(set())
        return make(PatchMaker(maker.pack, maker.read, maker.settings, maker.seed), *given)

    def embed_and_note(own, batch, normalize=True):
        if normalize:  # drawn tiles are embedded as they are
            embedded[-1].update(map(bytes, batch))
        return embed(own, batch, normalize=normalize)

    monkeypatch.setattr(PatchMaker, "make", make_afresh)
    monkeypatch.setattr(Pack, "embed", embed_and_note)
    monkeypatch.setattr(torch.optim.AdamW, "step", lambda own: steps.append(len(fits)) or step(own))
    (tmp_path / "seen.txt").write_text("P00\np01\np02\np03\n")
    out = tmp_path / "out"
    result = train_augmented(
        tiles,
        positive="purple",
        generator_saw=tmp_path / "seen.txt",
        pack=pack.folder,
        out=out,
        folds=2,
        epochs=1,
        batch=4,
        **backbone,
    )

    folds = pd.read_csv(out / "folds.csv").set_index("patient")["fold"]
    assert folds.index.tolist() == result.risks.index.tolist() == [f"p{number:02}" for number in range(4, 16)]
    patient_of = {bytes(read_tile(file)): file.name[:3] for file in tiles.glob("*.png")}
    for fold in (1, 2):
        (_, augmented), (_, real_only) = fits[fold - 1], fits[fold + 1]
        assert augmented == real_only == {patient_of[tile] for tile in embedded[fold - 1]}
        assert not augmented & set(folds.index[folds == fold])
        assert steps.count(fold - 1) == steps.count(fold + 1) > 1
    assert not torch.equal(fits[0][0].head.weight, fits[2][0].head.weight)

    patches = pd.read_csv(out / "patches.csv")
    assert all(is_synthetic(out / file) for file in patches["file"])
    assert (patches["made_from"].str[1:3].astype(int) % 2 == 1).all()
    assert result.gain[["level", "real_only"]].values.tolist() == [["patient", 1], ["tile", 1]]
    assert "cannot be checked against the pack" in (out / "report.html").read_text()
    applied = classify(tiles, classifier=out, out=tmp_path / "applied")
    assert applied.scores["label"].tolist() == [0, 1] * 8


def test_the_recorded_options_repeat_the_comparison_with_tiles_smaller_than_the_packs(tiles, pack, backbone, tmp_path):
    files = {"generator_saw": "nobody", "weights": backbone["weights"]}
    options = {"positive": "purple", "folds": 2, "layers": "head", "augment": False, "patches": 2, "tile_px": 16}
    train_augmented(tiles, pack=pack.folder, out=tmp_path / "a", **options, **files | backbone)
    train_augmented(tiles, config=tmp_path / "a/config.yaml", out=tmp_path / "b", **files)
    assert (tmp_path / "a/tile_scores.csv").read_text() == (tmp_path / "b/tile_scores.csv").read_text()


def test_the_command_does_not_run_without_being_told_whom_the_generator_saw(tiles, tmp_path):
    ran = vbiopsy("train", "augmented", tiles, "--positive", "purple", "--out", tmp_path)
    assert ran.status == 2
    assert "--generator-saw" in ran.output


def test_a_generator_that_saw_everyone_or_an_unmatched_list_is_refused(tiles, pack, tmp_path):
    (tmp_path / "seen.csv").write_text("patient\nTCGA-01\n")
    refusals = {tiles: "saw all but 0 of these", tmp_path / "seen.csv": "names none of these", "none": "or `nobody`"}
    for saw, message in refusals.items():
        with pytest.raises(InputError, match=message):
            train_augmented(tiles, positive="purple", generator_saw=saw, pack=pack.folder, out=tmp_path / "out")


@pytest.mark.parametrize("other_image", ["TCGA-AA-0001-01Z-00-DX2_9.png", "TCGA-AA-0001/9.png", "listed.png"])
def test_a_patient_counts_as_seen_by_any_of_their_images(tmp_path, other_image):
    table = write_labelled_tiles(tmp_path / "tiles", patients=4, tiles_each=1)
    table.assign(patient=[f"TCGA-AA-000{n}" for n in range(4)]).to_csv(tmp_path / "tiles/labels.csv", index=False)
    for name in ("p00_0.png", other_image):
        write_tile(tmp_path / "saw" / name, np.zeros((8, 8, 3), np.uint8), synthetic=False)
    if other_image == "listed.png":
        (tmp_path / "saw/labels.csv").write_text("file,patient\nlisted.png,TCGA-AA-0001\n")
    seen = seen_by_generator(read_labelled_tiles(tmp_path / "tiles"), tmp_path / "saw")
    assert seen.tolist() == [True, True, False, False]


def test_generated_tiles_cannot_be_tested_on(pack, tmp_path):
    write_labelled_tiles(tmp_path / "tiles")
    write_tile(tmp_path / "tiles/p03_1.png", read_tile(tmp_path / "tiles/p03_1.png"), synthetic=True)
    with pytest.raises(InputError, match="p03_1 came from a generator"):
        train_augmented(
            tmp_path / "tiles", positive="purple", generator_saw="nobody", pack=pack.folder, out=tmp_path / "out"
        )
