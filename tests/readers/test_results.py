import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.metrics import roc_auc_score
from statsmodels.stats.inter_rater import aggregate_raters, fleiss_kappa

from tests.support.mmr_table import TABLE_2, as_printed
from tests.support.readers import simulated_calls, write_images
from vbiopsy import InputError, explain_reader_results, explain_reader_sheet
from vbiopsy.stats.outcomes.concordance import compare_aurocs


@pytest.fixture(scope="module")
def sheet(tmp_path_factory):
    folder = tmp_path_factory.mktemp("study")
    return explain_reader_sheet(write_images(folder / "images"), out=folder / "sheet")


@pytest.mark.parametrize("cohort", TABLE_2)
def test_cases_with_the_published_counts_give_the_published_p_values(cohort, tmp_path, monkeypatch):
    monkeypatch.setattr("vbiopsy.stats.odds_ratios.DRAWS", 2)
    counts = {name: np.array(row[0]).T for name, row in TABLE_2[cohort].items()}
    cases = pd.DataFrame({name: np.repeat(["Absence", "Presence"] * 2, each.ravel()) for name, each in counts.items()})
    cases.insert(0, "status", np.repeat(["pMMR", "dMMR"], counts["syncytial cells"].sum(axis=1)))
    cases.rename_axis("case").to_csv(table := tmp_path / "cases.csv")
    found = explain_reader_results(table, key=table, target="status", positive="dMMR", out=tmp_path / "out")
    printed = found.features.groupby("feature")["p"].first().map(as_printed).to_dict()
    assert printed == {name: row[1] for name, row in TABLE_2[cohort].items()}
    assert found.odds_ratios["odds_ratio"].notna().all()  # though some features never occur in one class


def test_two_readings_are_compared_on_the_items_read_twice(sheet, tmp_path):
    before, after = simulated_calls(sheet.key, wrong=range(9)), simulated_calls(sheet.key, wrong=[3])
    before.to_csv(tmp_path / "ana.csv", index=False)
    (tmp_path / "later").mkdir()
    after[:20].sample(frac=1, random_state=0).to_csv(tmp_path / "later" / "Ana.csv", index=False)
    found = explain_reader_results(tmp_path, after=tmp_path / "later", key=sheet.folder, out=tmp_path / "out")
    truth, first, second = ((each == "malignant").to_numpy() for each in (sheet.key["label"], before.call, after.call))
    assert list(found.calls["auroc"]) == pytest.approx(
        [roc_auc_score(truth, first), roc_auc_score(truth[:20], second[:20])]
    )
    assert found.calls["sensitivity"][0] == pytest.approx(first[truth].mean())
    assert found.changes["n"].item() == 20
    assert found.changes["p"].item() == pytest.approx(compare_aurocs(first[:20], second[:20], truth[:20]).p)
    assert "1 of 1 improved" in found.headline
    again = explain_reader_results(tmp_path, after=tmp_path / "later", key=sheet.folder, out=tmp_path / "out")
    assert again.calls.equals(found.calls)  # its own tables are not taken for answers


def test_confidence_grades_the_calls_only_where_every_call_has_it(sheet, tmp_path):
    calls = simulated_calls(sheet.key, wrong=range(6)).assign(confidence=["guessing"] * 6 + ["certain"] * 18)
    calls.to_csv(tmp_path / "all.csv", index=False)
    calls.assign(confidence=calls["confidence"][1:]).to_csv(tmp_path / "some.csv", index=False)
    found = explain_reader_results(tmp_path, key=sheet.folder, out=tmp_path / "out").calls.set_index("reader")
    truth, signs = sheet.key["label"] == "malignant", np.where(calls["call"] == "malignant", 1, -1)
    assert found["auroc"]["all"] == pytest.approx(roc_auc_score(truth, signs * np.repeat([1, 3], [6, 18])))
    assert found["auroc"]["some"] == pytest.approx(roc_auc_score(truth, signs))


def test_several_readers_count_once_for_each_case(tmp_path):
    rng, truth = np.random.default_rng(0), np.arange(40) % 2
    marks = (truth[:, None] + rng.normal(size=(40, 3)) > 0.5).astype(int)
    for number, column in enumerate(marks.T):
        pd.DataFrame({"necrosis": column}).rename_axis("case").to_csv(tmp_path / f"reader{number}.csv")
    pd.DataFrame({"label": truth}).rename_axis("case").to_csv(tmp_path / "cases.csv")
    found = explain_reader_results(tmp_path, key=tmp_path / "cases.csv", out=tmp_path / "out")
    together, counts = found.features.query("reader == 'all readers'"), pd.crosstab(marks.sum(axis=1) > 1, truth)
    np.testing.assert_array_equal(together[["n_0", "n_1"]], counts)
    assert together["kappa"].iloc[0] == pytest.approx(fleiss_kappa(aggregate_raters(marks)[0]))
    assert found.odds_ratios["odds_ratio"].item() == pytest.approx(stats.fisher_exact(counts).statistic)


def test_calls_need_no_sheet_and_repeated_patients_are_pointed_out(tmp_path):
    (tmp_path / "cases.csv").write_text("item,patient,label\na,1,MSI\nb,1,MSI\nc,2,MSS\nd,3,MSS\n")
    (tmp_path / "ana.csv").write_text("item,my diagnosis\na,MSI\nb,MSS\nc,MSS\nd,mss\n")
    found = explain_reader_results(
        tmp_path / "ana.csv", key=tmp_path / "cases.csv", positive="msi", out=tmp_path / "out"
    )
    assert found.calls[["auroc", "sensitivity", "specificity"]].to_numpy().tolist() == [[0.75, 0.5, 1]]
    assert "1 of the 4 images repeat a patient" in (tmp_path / "out" / "report.html").read_text()
    with pytest.raises(InputError, match="not one of the classes"):
        explain_reader_results(tmp_path / "ana.csv", key=tmp_path / "cases.csv", positive="dMMR", out=tmp_path / "out")


def test_picks_are_traced_to_their_sources_and_agreeing_readers_add_no_evidence(tmp_path):
    images = write_images(tmp_path / "images", ("low", "high"))
    made = explain_reader_sheet(images, out=tmp_path / "sheet", compare=True, features=["mitoses"])
    panels = made.key.pivot(index="item", columns="label", values="panel")
    picks = pd.concat(
        [panels["high"][:9].str.lower(), "Image " + panels["low"][9:11], pd.Series("neither", panels.index[11:])]
    )
    (tmp_path / "answers").mkdir()
    for name in "ana", "ben", "cy":
        picks.rename("mitoses").rename_axis("item").to_csv(tmp_path / "answers" / f"{name}.csv")
    found = explain_reader_results(tmp_path / "answers", key=made.folder / "key" / "key.csv", out=tmp_path / "out")
    high = found.preferences.query("source == 'high'").set_index("reader")
    assert high.loc["all readers", ["picked", "answers", "items_won"]].tolist() == [27, 36, 9]
    assert list(high["p"]) == pytest.approx([stats.binomtest(9, 11).pvalue] * 4)
    assert found.answers["label"].value_counts().to_dict() == {"high": 27, "low": 6}


def test_high_is_the_class_to_detect_though_low_is_later_in_the_alphabet(tmp_path):
    cases = pd.DataFrame({"grade": ["high"] * 4 + ["low"] * 4, "call": ["high"] * 6 + ["low"] * 2})
    cases.rename_axis("case").to_csv(table := tmp_path / "cases.csv")
    calls = explain_reader_results(table, key=table, target="grade", out=tmp_path / "out").calls
    assert (calls["sensitivity"].item(), calls["specificity"].item()) == (1, 0.5)
