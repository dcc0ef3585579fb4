import numpy as np
import pandas as pd
import pytest

from tests.support.cli import vbiopsy
from tests.support.indexes import vector_space
from vbiopsy import InputError, screen
from vbiopsy.apps.screening.markers import Markers
from vbiopsy.histology.bags import Bag, Origin, write_bag


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    """Simulated: 72 patients with two slides each. KRAS shows in the colon only."""
    folder, rng, rows, means = tmp_path_factory.mktemp("study"), np.random.default_rng(0), [], {}
    for n in range(72):
        organ, mutated = ("colon", "lung")[n % 2], n // 2 % 3 == 0
        center, noise = rng.normal(size=8) + 3 * (mutated and organ == "colon"), rng.choice(["yes", "no"])
        for slide in f"a{n}", f"b{n}":
            bag = Bag((center + 0.3 * rng.normal(size=(4, 8))).astype(np.float32), vector_space(8))
            write_bag(folder / f"bags/{slide}.h5", bag)
            means[slide] = bag.mean
            rows.append(
                (slide, f"{n:03}", organ, "mutated" if mutated else "wild type", noise, "yes" if n < 3 else "no")
            )
    pd.DataFrame(rows, columns=["Slide", "donor", "organ", "KRAS", "noise", "rare"]).to_csv(
        folder / "labels.csv", index=False
    )
    pd.DataFrame(means).T.add_prefix("Feature_").rename_axis("slide").to_csv(folder / "means.csv")
    return folder


def test_a_marker_is_found_in_its_own_cohort_only(study, tmp_path):
    options = "--labels", study / "labels.csv", "--group", "donor", "--cohort", "organ", "--shuffles", 2
    ran = vbiopsy("screen", study / "bags", *options, "--out", tmp_path)
    table, predictions = pd.read_csv(tmp_path / "screen.csv"), pd.read_csv(tmp_path / "predictions.csv")
    calls = predictions.query("cohort == 'lung' and marker == 'KRAS' and probability >= threshold")
    markers = Markers.read(tmp_path / "markers.json")

    assert ran.status == 0, ran.output
    assert table.query("found")[["cohort", "marker", "positive", "n"]].to_numpy().tolist() == [
        ["colon", "KRAS", "mutated", 36]
    ]
    assert table.query("cohort == 'lung' and marker == 'KRAS'")["ppv"].item() == pytest.approx(calls["truth"].mean())
    assert "0 of 2 screens" in ran.output
    assert set(pd.read_csv(tmp_path / "untested.csv")["marker"]) == {"rare"}
    assert markers.space == vector_space(8)
    assert [markers.predict(np.full((1, 8), value))[0].called for value in (0, 3)] == [False, True]


def test_a_table_gives_the_same_result_for_the_same_seed_and_markers_of_no_known_space(study, tmp_path):
    options = {"labels": study / "labels.csv", "out": tmp_path, "group": "donor", "positive": "Wild Type"}

    alone = screen(study / "means.csv", target="kras", **options).table
    among_others = screen(study / "means.csv", **options).table.query("marker == 'KRAS'").reset_index(drop=True)

    assert alone[["positive", "n", "positives"]].to_numpy().tolist() == [["wild type", 72, 48]]
    pd.testing.assert_frame_equal(alone[["auroc", "ppv", "p"]], among_others[["auroc", "ppv", "p"]])
    again = screen(study / "means.csv", labels=options["labels"], out=tmp_path / "b", config=tmp_path / "config.yaml")
    assert (again.folder / "screen.csv").read_bytes() == (tmp_path / "screen.csv").read_bytes()
    with pytest.raises(InputError, match="does not record its feature space"):
        Markers.read(tmp_path / "markers.json").require_space(vector_space(8))


def test_a_bag_of_many_patients_tiles_is_split_by_the_tables_file_column(tmp_path):
    origins = tuple(Origin(name=f"t{n}", n_tiles=1, region="tiles") for n in range(60))
    features = np.random.default_rng(0).normal(size=(60, 8)).astype(np.float32)
    write_bag(tmp_path / "bags/tiles.h5", Bag(features, vector_space(8), origins=origins))
    rows = [(f"tiles/t{n}.png", f"c{n // 3}", "yes" if n < 30 else "no") for n in range(60)]
    pd.DataFrame(rows, columns=["file", "case", "MSI"]).to_csv(tmp_path / "labels.csv", index=False)

    table = screen(tmp_path / "bags", labels=tmp_path / "labels.csv", out=tmp_path / "out").table

    assert table[["marker", "n", "positives"]].to_numpy().tolist() == [["MSI", 20, 10]]


def test_a_copied_or_incomplete_slide_fails_alone(study, tmp_path):
    means = pd.read_csv(study / "means.csv", index_col="slide")
    means.loc["a9"], means.loc["a8", "Feature_3"] = means.loc["a0"], np.nan
    means.to_csv(tmp_path / "means.csv", sep=";", decimal=",")

    result = screen(
        tmp_path / "means.csv", labels=study / "labels.csv", out=tmp_path / "out", group="donor", target="KRAS"
    )

    assert result.failures == ("a8: 1 of its features are missing", "a9: its features equal those of 000; remove one")
    assert result.table["n"].item() == 72


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"target": "BRAF"}, "no column 'BRAF'"),
        ({"target": "rare"}, "nothing can be tested .*3 of 72"),
        ({"positive": "maybe"}, "no marker has the class"),
        ({"folds": 2}, "folds"),
        ({"group": "organ"}, "nothing can be tested"),
    ],
)
def test_bad_requests_are_refused(study, tmp_path, options, message):
    with pytest.raises(InputError, match=message):
        screen(study / "means.csv", labels=study / "labels.csv", out=tmp_path, **{"group": "donor"} | options)


def test_esophageal_subtype_is_found_and_not_once_shuffled(shared, tmp_path):
    data = shared / "data/tcga-esca"

    result = screen(
        data / "ctranspath_slide_means.csv.gz",
        labels=data / "clinical.csv",
        out=tmp_path,
        target="histological_type",
        shuffles=10,
    )

    assert result.table["found"].item()
    assert result.table["auroc"].item() > 0.95
    assert not result.shuffles["found"].any()


def test_by_default_neither_the_site_nor_a_marker_among_the_features_makes_a_finding(tmp_path):
    rng, site = np.random.default_rng(0), np.arange(80) % 2
    marker = np.where(np.arange(80) < 72, site, 1 - site)
    names = pd.Index([f"p{number}" for number in range(80)], name="patient")
    features = pd.DataFrame(rng.normal(size=(80, 4)) + 5 * site[:, None], names).add_prefix("f")
    features.assign(KRAS=marker).to_csv(tmp_path / "features.csv")
    pd.DataFrame({"KRAS": marker, "site": np.array(["A", "B"])[site]}, names).to_csv(tmp_path / "labels.csv")
    options = {"labels": tmp_path / "labels.csv", "out": tmp_path / "out", "permutations": 199}
    result = screen(tmp_path / "features.csv", **options)
    assert result.table[["marker", "found"]].to_numpy().tolist() == [["KRAS", False]]
    assert "set aside: KRAS" in result.headline
    assert screen(tmp_path / "features.csv", target="KRAS", within="none", **options).table["found"].item()
