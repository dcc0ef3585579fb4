"""The report of a reader study's answers."""

from collections.abc import Sequence

import pandas as pd

from vbiopsy.apps.readers.answers import BEFORE
from vbiopsy.apps.readers.findings import Findings
from vbiopsy.apps.readers.marks import ALL_READERS
from vbiopsy.apps.readers.report.plots import odds_ratio_curves, preference_plot, readers_plot
from vbiopsy.apps.readers.study import COMMENT, ITEM, READER, READING
from vbiopsy.report.accuracy import estimates_in, interval_column
from vbiopsy.report.page import Block, Notice, Plot, Section, Table, Text, format_cell
from vbiopsy.report.words import MISSING, counted, format_p, format_ratio
from vbiopsy.stats.contingency import MIN_EXPECTED
from vbiopsy.stats.odds_ratios import ALPHA, DRAWS

_ROWS_SHOWN = 60


def headline(findings: Findings, answers: pd.DataFrame) -> str:
    parts = [f"{counted(answers[READER].nunique(), 'reader')} answered {counted(answers[ITEM].nunique(), 'item')}."]
    if findings.positive:
        parts.append(f"The class to detect is {findings.positive}.")
    if len(findings.calls):
        for reading, own in findings.calls.dropna(subset="auroc").groupby(READING, sort=False):
            when = "" if reading == BEFORE else " at the second reading"
            parts.append(f"Mean AUROC{when}: {own['auroc'].mean():.2f}.")
    changes = findings.changes
    if len(changes):
        better = ((changes["p"] < ALPHA) & (changes["change"] > 0)).sum()
        parts.append(f"{better} of {len(changes)} improved at p < {ALPHA}.")
    if len(findings.features):
        tests = _together(findings.features).drop_duplicates("feature")
        parts.append(f"{(tests['q'] < ALPHA).sum()} of {len(tests)} features go with the class at q < {ALPHA}.")
    if len(findings.preferences):
        for question, own in list(_together(findings.preferences).groupby("question", sort=False))[:3]:
            top = own.loc[own["picked"].idxmax()]
            test = format_p(top["p"], "p")
            parts.append(f"{question}: {top['source']} in {top['picked']} of {top['answers']} answers ({test}).")
    return " ".join(parts)


def findings_sections(findings: Findings, answers: pd.DataFrame, notes: Sequence[str]) -> list[Section]:
    sections = [Section("Summary", [Text(headline(findings, answers)), *map(Text, notes)])]
    for table, section in (
        (findings.calls, _calls),
        (findings.features, _features),
        (findings.odds_ratios, _odds_ratios),
        (findings.preferences, _preferences),
    ):
        sections += [section(findings)] if len(table) else []
    comments = answers["question"] == COMMENT
    counts = answers[~comments].groupby([READER, READING, "question"], sort=False).size().unstack(fill_value=0)
    blocks = [Table(counts.reset_index(), "Items answered, for each question.")]
    if comments.any():
        blocks.append(Table(answers.loc[comments, [READER, READING, ITEM, "answer"]], "The readers' comments."))
    return [*sections, Section("Answers", blocks)]


def _calls(findings: Findings) -> Section:
    calls = findings.calls
    changes = findings.changes
    shown = calls[[READER, READING, "n", "accuracy"]].assign(
        AUROC=interval_column(calls, "auroc") + calls["uses_confidence"].map({True: " †", False: ""}),
        sensitivity=interval_column(calls, "sensitivity"),
        specificity=interval_column(calls, "specificity"),
        p=calls["p"].map(format_p),
    )
    caption = (
        f"Calls of {findings.positive} against the rest, with Wilson's 95% intervals. p tests whether "
        f"calls and truth are associated ({_tests_used(calls)})."
    )
    if calls["uses_confidence"].any():
        caption += " † The calls are graded by the reader's confidence."
    blocks: list[Block] = [Table(shown, caption, _ROWS_SHOWN)]
    if calls["auroc"].notna().any():
        blocks.insert(0, Plot.of(readers_plot(calls), "Each reader's AUROC, with its 95% interval."))
    if len(changes):
        shown = changes[[READER, "n"]].assign(before=changes["auroc_before"], after=changes["auroc_after"])
        shown = shown.assign(change=interval_column(changes, "change"), p=changes["p"].map(format_p))
        blocks.append(
            Table(shown, "The change in AUROC on the items read twice, by DeLong's paired test.", _ROWS_SHOWN)
        )
    return Section("Calls", blocks)


def _features(findings: Findings) -> Section:
    rows = _together(findings.features)
    first = ~rows.duplicated("feature")
    shown = rows[["feature", "level"]].copy()
    for name in rows.filter(regex="^n_"):
        shares = (rows[name] / rows.groupby("feature")[name].transform("sum")).fillna(0)
        shown[f"{name[2:]}, n (%)"] = rows[name].astype(str) + shares.map(" ({:.1%})".format)
    tests = {
        "p": rows["p"].map(format_p),
        "q": rows["q"].map(format_p),
        "test": rows["test"],
        "feature": rows["feature"],
    }
    caption = "Features by class. q is Benjamini and Hochberg's, over the features."
    if len(rows) < len(findings.features):
        tests |= {"ties": rows["ties"].astype(str), "kappa": rows["kappa"].map(format_cell)}
        caption += (
            " Each item counts with its most common answer, and ties are left out; features.csv also has each reader "
            "alone. Kappa is Fleiss's, of the readers' agreement."
        )
    blocks: list[Block] = [
        Table(shown.assign(**{n: cells.where(first, "") for n, cells in tests.items()}), caption, _ROWS_SHOWN)
    ]
    if ((rows["test"] == "chi-square") & (rows["least_expected"] < MIN_EXPECTED)).any():
        blocks.insert(
            0, Notice(f"Some expected counts are under {MIN_EXPECTED}, too few for chi-square; leave out --test.")
        )
    return Section("Features", blocks)


def _odds_ratios(findings: Findings) -> Section:
    ratios = findings.odds_ratios
    curve = findings.odds_ratio_curve
    needed = curve[(curve["ci_low"] > 1) | (curve["ci_high"] < 1)].groupby("term")["cases"].min()
    shown = pd.DataFrame({"feature": ratios["term"]})
    shown["odds ratio (95% CI)"] = [format_ratio(one) for one in estimates_in(ratios, "odds_ratio", "ci")]
    shown["p"] = ratios["p"].map(format_p)
    shown["cases needed"] = ratios["term"].map(needed.astype(str)).fillna(MISSING)
    caption = (
        f"Odds of {findings.positive}, from one logistic model of all features on the {ratios['n'].iloc[0]} cases that "
        "have them all, with Wald's intervals and tests. Cases needed: the smallest sample whose median interval "
        "leaves out 1."
    )
    blocks: list[Block] = [
        Table(shown.assign(note=ratios["note"]) if ratios["note"].any() else shown, caption, _ROWS_SHOWN)
    ]
    if curve["odds_ratio"].notna().any():
        caption = (
            f"The adjusted odds ratios had fewer cases been read: medians of the ratio and of its 95% limits over "
            f"{DRAWS} random samples of each size. The last point is the whole study. Filled points leave out 1."
        )
        blocks.append(Plot.of(odds_ratio_curves(curve), caption))
    return Section("Adjusted odds ratios", blocks)


def _preferences(findings: Findings) -> Section:
    rows = _together(findings.preferences)
    shown = rows[["question", "source"]].assign(
        picked=rows["picked"].astype(str) + " of " + rows["answers"].astype(str),
        share=interval_column(rows, "share"),
        majority=rows["items_won"].astype(str) + " of " + rows["items"].astype(str),
        p=rows["p"].map(format_p),
        q=rows["q"].map(format_p),
    )
    caption = (
        "How often each source was picked, and in how many items by most readers. The 95% interval and the exact test "
        "against chance count items, not answers, since readers saw the same images. preferences.csv has each reader."
    )
    plot = Plot.of(preference_plot(rows), f"Share of answers for each source; blue differs from chance at q < {ALPHA}.")
    return Section("Comparisons", [plot, Table(shown, caption, _ROWS_SHOWN)])


def _together(table: pd.DataFrame) -> pd.DataFrame:
    return table[table[READER] == ALL_READERS]


def _tests_used(table: pd.DataFrame) -> str:
    return "; ".join(sorted(set(table["test"]) - {"none"})) or "no test applies"
