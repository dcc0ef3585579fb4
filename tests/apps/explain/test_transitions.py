import numpy as np
import pandas as pd
import pytest
from PIL import Image
from scipy.special import expit

import vbiopsy
from tests.support import cli
from tests.support.classifiers import write_labelled_tiles
from tests.support.explain import random_vectors, redness, stained_tiles, write_vectors
from vbiopsy import InputError, TorchModel
from vbiopsy.apps.explain.inputs import Reader
from vbiopsy.apps.explain.methods.directions import (
    RIDGE_PENALTY,
    fit_direction,
    load_directions,
    save_directions,
    score_direction,
)
from vbiopsy.apps.explain.methods.drawing import changed_tiles
from vbiopsy.histology.bags import Bag, write_bag
from vbiopsy.histology.tiles import is_synthetic, read_tile, write_tile

QUICK = {"examples": 1, "steps": 3}


@pytest.fixture
def table(tmp_path):
    """Vectors whose first number is the grade, whose second is a gene, and whose labels hold one column of noise."""
    features = random_vectors(60) * np.r_[4, 4, np.ones(62)].astype(np.float32)
    labels = {"Grade": np.where(features[:, 0] > 0, "high", "low"), "ESR1": features[:, 1], "coin": ["a", "b"] * 30}
    pd.DataFrame(labels, pd.Index([f"v{row:02}" for row in range(60)], name="patient"))[::-1].to_csv(
        tmp_path / "labels.csv", sep=";"
    )
    return write_vectors(tmp_path / "vectors.csv", features), tmp_path / "labels.csv"


def test_a_direction_is_the_optimum_of_its_logistic_regression_and_one_deviation_long(pack):
    features = random_vectors(80) * 3 + 5
    positive = features[:, 0] + features[:, 1] > 12
    direction = fit_direction("x", features, positive)
    assert np.linalg.norm(direction.step) ** 2 == pytest.approx((features @ direction.step).std(), rel=1e-4)
    residuals = positive - expit(direction.predictor(pack).outputs_of(features))
    weights = np.where(positive, 0.5 / positive.sum(), 0.5 / (~positive).sum())
    penalty = RIDGE_PENALTY * features.var(axis=0).sum() * direction.logistic[0] * direction.step
    np.testing.assert_allclose((weights * residuals) @ features, penalty, atol=1e-3)


def test_the_direction_of_a_packs_score_raises_it(pack):
    start = random_vectors(1)
    scores = pack.score(score_direction(pack, "stroma", start).walk(start[0], np.array([-1, 0, 1])))["stroma"]
    assert (np.diff(scores) > 0).all()


def test_several_targets_are_walked_each_alone_and_all_at_once(pack, table, tmp_path):
    out = tmp_path / "out"
    result = vbiopsy.explain_transition(
        table[0], labels=table[1], target=["grade", "esr1", "coin"], out=out, pack=pack.folder, **QUICK
    )
    directions = load_directions(out, pack.space)
    assert [direction.step.argmax() for direction in directions[:2]] == [0, 1]
    assert list(result.steps["strip"].unique()) == ["Grade: high", "ESR1: high", "coin: b", "together"]
    aurocs = pd.read_csv(out / "regressions.csv")["auroc"]
    assert aurocs[:2].min() > 0.9
    assert aurocs[2] < 0.7
    assert "may show noise: coin: b." in (out / "report.html").read_text(encoding="utf-8")

    start = pd.read_csv(table[0], index_col=0).loc[result.steps["sheet"][0]].to_numpy(np.float32)
    end = start + 2 * sum(direction.step for direction in directions)
    drawn = read_tile(out / result.steps["file"].iloc[-1])
    np.testing.assert_allclose(drawn, changed_tiles(pack, start, end[None])[0], atol=1)

    again = vbiopsy.explain_transition(
        table[0], directions=out, target="esr1 high", out=tmp_path / "again", pack=pack.folder, **QUICK
    )
    np.testing.assert_array_equal(again.steps["ESR1: high"], result.steps["ESR1: high"][3:6])


def test_the_command_leaves_marked_strips_animations_and_a_table(pack, tmp_path):
    write_labelled_tiles(tmp_path / "tiles", classes=("pink", "purple", "brown"))
    (tmp_path / "tiles/p00_0.png").write_bytes(b"damaged")
    out, options = tmp_path / "out", ["--pack", pack.folder, "--examples", 2, "--steps", 5, "--score", "grade"]
    ran = cli.vbiopsy("explain", "transition", tmp_path / "tiles", "--positive", "Brown", "--out", out, *options)
    assert (ran.status, "p00_0" in ran.output) == (1, True)
    steps = pd.read_csv(out / "steps.csv")
    assert list(steps["position"]) == [-2, -1, 0, 1, 2] * 2
    assert set(steps["strip"]) == {"label: brown"}
    tiles = np.array([read_tile(out / file) for file in steps["file"]])
    np.testing.assert_allclose(steps["grade"], pack.score(pack.embed(tiles))["grade"], atol=1e-5)
    assert [is_synthetic(file) for file in out.rglob("*.png")] == [True] * 12
    with Image.open(out / f"animations/{steps['sheet'][0]}.gif") as animation:
        assert (animation.n_frames, b"Synthetic" in animation.info["comment"]) == (8, True)


def test_between_two_tiles_each_way_starts_at_its_own_redrawing(pack, tmp_path):
    write_labelled_tiles(tmp_path, patients=2, tiles_each=1)
    files, model = [tmp_path / "p00_0.png", tmp_path / "p01_0.png"], TorchModel(redness, "tiles", name="red")
    result = vbiopsy.explain_between(*files, out=tmp_path / "out", pack=pack.folder, model=model, steps=3)
    features = pack.embed(np.array([read_tile(file) for file in files]))
    tiles = np.array([read_tile(result.folder / file) for file in result.steps["file"]]).astype(int)
    np.testing.assert_allclose(tiles[[0, 3]], pack.reconstruct(features), atol=1)
    np.testing.assert_allclose(tiles[[2, 5]], changed_tiles(pack, features, features[::-1]), atol=1)
    assert list(result.summary["strip"]) == ["p00_0 to p01_0", "p01_0 to p00_0"]


def test_a_drawn_tile_is_never_shown_as_real(pack, tmp_path):
    for name, tile in zip(["drawn", "real"], stained_tiles(2), strict=True):
        write_tile(tmp_path / f"{name}.png", tile, synthetic=name == "drawn")
    reader = Reader(pack, vbiopsy.Config(), tmp_path / "out")
    sample = reader.sample(tmp_path, 5)
    assert {name: sample.real(row) is None for row, name in enumerate(sample.names)} == {"drawn": True, "real": False}
    assert [reader.single(tmp_path / f"{name}.png").real(0) is None for name in ("drawn", "real")] == [True, False]


def test_bags_are_fitted_by_their_means_and_sampled_by_their_tiles(pack, table, tmp_path):
    bags = {f"v{row:02}": random_vectors(3, seed=row) for row in range(12)}
    for name, features in bags.items():
        write_bag(tmp_path / f"bags/{name}.h5", Bag(features, pack.space))
    reader = Reader(pack, vbiopsy.Config(), tmp_path / "out")
    labelled = reader.labelled(tmp_path / "bags", table[1], ["coin"], None)
    np.testing.assert_allclose(labelled.examples.features, [bag.mean(axis=0) for bag in bags.values()], atol=1e-3)
    assert list(labelled.labels.values[:, 0]) == [0, 1] * 6
    sample = reader.sample(tmp_path / "bags", 12)
    assert sorted(name[:3] for name in sample.names) == list(bags)
    np.testing.assert_allclose(sample.features, [bags[name[:3]][int(name[4:]) - 1] for name in sample.names], atol=2e-3)


def test_directions_of_another_feature_space_are_refused(pack, tmp_path):
    direction = score_direction(pack, "grade", random_vectors(1))
    save_directions([direction], pack.space.model_copy(update={"tile_um": 400.0}), tmp_path / "directions.json")
    with pytest.raises(InputError, match="another feature space"):
        load_directions(tmp_path, pack.space)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"target": ()}, "holds no labels"),
        ({"target": "stage"}, "no column 'stage'"),
        ({"positive": "medium"}, "no target has the class 'medium'"),
        ({"steps": 4}, "must be odd"),
        ({"reech": 3}, "reech is not a known key"),
        ({"directions": "directions.json"}, "leave out --labels"),
    ],
)
def test_bad_options_are_refused_before_anything_is_written(pack, table, tmp_path, options, message):
    with pytest.raises(InputError, match=message):
        vbiopsy.explain_transition(
            table[0], labels=table[1], out=tmp_path / "out", pack=pack.folder, **{"target": "grade"} | options
        )
    assert not list(tmp_path.glob("out/[!.]*"))
