"""One table of awkward inputs, through each reader of patients and labels, and the commands that read vectors."""

import numpy as np
import pandas as pd
import pytest

import vbiopsy
from tests.support.awkward import COPY, FIRST_VISIT, NORMAL, ORIGINAL, PERSONS, SECOND_VISIT
from tests.support.classifiers import colored_tiles
from vbiopsy.apps.classifiers.ensemble.cases import Cases
from vbiopsy.apps.classifiers.results import training_cases
from vbiopsy.apps.explain.inputs import Reader
from vbiopsy.apps.generator.evaluation.sample import read_sample
from vbiopsy.core.errors import InputError
from vbiopsy.histology.bags import Bag, write_bag
from vbiopsy.histology.tiles import write_tile
from vbiopsy.inputs.file_table import describe_files
from vbiopsy.inputs.labelled_tiles import read_labelled_tiles
from vbiopsy.inputs.tile_collection import find_images
from vbiopsy.report.manuscript.checklist import prose
from vbiopsy.runs.config import resolve_config


def assert_persons(names, groups):
    group_of = {name[-23:][:12]: group for name, group in zip(names, groups, strict=True)}
    assert not any(NORMAL in name for name in names)
    assert COPY not in group_of
    assert group_of[FIRST_VISIT] == group_of[SECOND_VISIT]
    assert len(set(groups)) == PERSONS


def test_the_tile_reader_of_the_classifiers_ensembles_and_explanations(awkward):
    read = read_labelled_tiles(awkward.root / "tiles", awkward.labels, "grade")
    assert_persons(read.names, read.groups)
    assert read.classes == ("1", "2", "3")
    assert NORMAL in " ".join(read.notes)
    assert len(set(training_cases(read).units)) == PERSONS


def test_the_sample_of_evaluate(awkward):
    found = find_images(awkward.root / "tiles")
    files = describe_files(found, awkward.labels, None)
    read = read_sample(found, files, 100, None, None, awkward.pack, resolve_config())
    assert_persons(read.names, read.groups)


@pytest.mark.parametrize("vectors", ["bags", "vectors.csv"])
def test_the_vector_reader_of_the_explanations(awkward, vectors, tmp_path):
    config = resolve_config(histology={"foreign_space": "pack"})
    read = Reader(awkward.pack, config, tmp_path).labelled(awkward.root / vectors, awkward.labels, ["grade"], None)
    assert_persons(read.examples.names, read.groups)
    assert read.labels.targets[0].classes == ("1", "2", "3")
    assert all(name in " ".join(read.examples.notes) for name in (NORMAL, COPY))


@pytest.mark.parametrize("vectors", ["bags", "vectors.csv"])
def test_screen(awkward, vectors, tmp_path):
    options = {"positive": "3", "folds": 3, "permutations": 99, "shuffles": 0}
    result = vbiopsy.screen(awkward.root / vectors, labels=awkward.labels, out=tmp_path, **options)
    assert result.table[["marker", "positive", "n", "positives"]].to_numpy().tolist() == [["grade", "3", PERSONS, 8]]
    assert [failure[:12] for failure in result.failures] == [COPY]


def test_train_scorers(awkward, tmp_path):
    options = {"labels": awkward.labels, "pack": awkward.pack.folder, "method": "ridge"}
    result = vbiopsy.train_scorers(awkward.root / "bags", out=tmp_path, **options)
    assert result.performance[["score", "n"]].to_numpy().tolist() == [["grade", PERSONS]]
    assert [failure[:12] for failure in result.failures] == [COPY]
    assert "normal tissue" in pd.read_csv(tmp_path / "status.csv", index_col=0).at[NORMAL, "message"]


def test_crossval(awkward, tmp_path):
    tables = awkward.root / "mri.csv", awkward.root / "vectors.csv"
    result = vbiopsy.crossval(*tables, cohort=awkward.labels, out=tmp_path, folds=2, stratify="grade")
    folds = pd.read_csv(tmp_path / "folds.csv", index_col=0)
    assert result.summary["n_patients"] == folds["person"].nunique() == PERSONS
    assert folds.loc[[FIRST_VISIT, ORIGINAL]].to_numpy().tolist() == folds.loc[[SECOND_VISIT, COPY]].to_numpy().tolist()
    assert all(name in " ".join(result.notes) for name in (NORMAL, "set aside: OS_months, isAlive"))
    assert prose(result.study.account.methods).count("The fitted model is ridge regression") == 1


def test_row_numbers_are_refused_by_every_reader(awkward, tmp_path):
    numbered = pd.DataFrame(awkward.vectors, range(1, 28)).add_prefix("Feature_")
    numbered.to_csv(tmp_path / "named.csv", index_label="patient")
    numbered.assign(grade=np.arange(27) % 3).to_csv(tmp_path / "rows.csv")
    write_tile(tmp_path / "tiles/1.png", colored_tiles(["pink"], 16)[0], synthetic=False)
    named, rows, out = tmp_path / "named.csv", tmp_path / "rows.csv", tmp_path / "out"
    for command in (
        lambda: vbiopsy.crossval(rows, named, out=out / "1"),
        lambda: vbiopsy.crossval(awkward.root / "mri.csv", awkward.root / "vectors.csv", cohort=rows, out=out / "2"),
        lambda: vbiopsy.screen(named, labels=rows, out=out / "3"),
        lambda: vbiopsy.screen(rows, labels=named, out=out / "4"),
        lambda: vbiopsy.train_scorers(named, labels=rows, pack=awkward.pack.folder, out=out / "5"),
        lambda: read_labelled_tiles(tmp_path / "tiles", rows, "grade"),
    ):
        with pytest.raises(InputError, match="could be row numbers"):
            command()


def test_numbers_are_joined_however_they_are_written(awkward, tmp_path):
    names = [f"{number:03}" for number in range(1, 13)]
    labels = pd.DataFrame({"patient": np.arange(1.0, 13), "label": list("ab") * 6})
    labels.to_csv(tmp_path / "labels.csv", index=False)
    for name, tile, vector in zip(names, colored_tiles(["pink"] * 12, 16), awkward.vectors[5:], strict=False):
        write_tile(tmp_path / f"tiles/{name}/1.png", tile, synthetic=False)
        write_bag(tmp_path / f"bags/{name}.h5", Bag(vector[None], awkward.pack.space))
    reader = Reader(awkward.pack, resolve_config(), tmp_path / "out")
    of_tiles = read_labelled_tiles(tmp_path / "tiles", tmp_path / "labels.csv")
    of_bags = reader.labelled(tmp_path / "bags", tmp_path / "labels.csv", ["label"], None)
    assert of_tiles.codes.tolist() == of_bags.labels.values[:, 0].tolist() == [0, 1] * 6


def test_a_person_with_other_labels_at_a_second_visit_counts_once(awkward, tmp_path):
    labels = pd.read_csv(awkward.labels, index_col=0).assign(ki67=np.arange(26) / 7)
    labels.to_csv(tmp_path / "labels.csv", index=False)
    reader = Reader(awkward.pack, resolve_config(), tmp_path / "out")
    read = reader.labelled(awkward.root / "bags", tmp_path / "labels.csv", ["ki67"], None)
    assert len(read.examples) == len(set(read.groups)) == PERSONS
    assert f"the person {FIRST_VISIT} again" in " ".join(read.examples.notes)


def test_one_mixed_patient_leaves_the_others_their_truth():
    patients = np.repeat(np.arange(20), 2).astype(str)
    truth = np.repeat(np.arange(20) % 2, 2).astype(float)[:, None]
    truth[0] = 1
    cases = Cases.of(np.arange(40).astype(str), patients, None, truth)
    np.testing.assert_array_equal(cases.unit_truth[:, 0], [np.nan, np.nan, *truth[2:, 0]])
    truth[::4] = 1
    assert np.isnan(Cases.of(np.arange(40).astype(str), patients, None, truth).unit_truth).all()


def test_the_reader_of_score_takes_a_workbook_with_macros(awkward, tmp_path):
    table = pd.DataFrame(awkward.vectors[:2], ["a", "b"]).add_prefix("Feature_")
    table.to_excel(tmp_path / "x.xlsx", index_label="patient")
    reader = Reader(awkward.pack, resolve_config(histology={"foreign_space": "pack"}), tmp_path / "out")
    assert sorted(reader.sample((tmp_path / "x.xlsx").rename(tmp_path / "x.xlsm"), 2).names) == ["a", "b"]
