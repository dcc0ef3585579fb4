"""In words, whether the MRI told anything about the histology."""

from vbiopsy.apps.study.report.labels import listed
from vbiopsy.encoder.evaluation import Evaluation
from vbiopsy.encoder.findings import Findings
from vbiopsy.report.words import counted, format_p, percent

ALPHA = 0.05
SUBSTANTIAL_GAIN = 0.05


def answer(evaluation: Evaluation) -> str:
    """A plain yes needs both the calibrated test and an error below the constant's, beyond its interval."""
    ratio = evaluation.l1_ratio["encoder"]
    adjusted = evaluation.adjusted
    if evaluation.overall_p > ALPHA and not evaluation.n_significant:
        return "The MRI told nothing detectable about the histology."
    if evaluation.overall_p > ALPHA or ratio.high >= 1:
        opening = "There is only weak evidence that the MRI told anything about the histology"
    else:
        opening = (
            f"The MRI told {'something' if 1 - ratio.value >= SUBSTANTIAL_GAIN else 'a little'} about the histology"
        )
    if adjusted is not None and adjusted.overall_p > ALPHA:
        return f"{opening}, and {listed(adjusted.confounders)} may account for it."
    return f"{opening}."


def scores_finding(evaluation: Evaluation, none: str = "None") -> str:
    total, before = len(evaluation.agreement), evaluation.n_significant
    if not total:
        return ""
    text = f"{before or none} of {counted(total, 'score')} agreed with real histology"
    adjusted = evaluation.adjusted
    if adjusted is None or not (before or adjusted.n_significant):
        return f"{text}."
    after = adjusted.n_significant
    link = "and" if before and after else "but"
    return f"{text}, {link} {after or 'none'} did after allowing for {listed(adjusted.confounders)}."


def verdict(evaluation: Evaluation, fdr: float) -> str:
    ratio = evaluation.l1_ratio["encoder"]
    adjusted = evaluation.adjusted
    total = len(evaluation.agreement)
    who = "each predicted by a model that never saw them" if evaluation.cross_validated else "all new to the model"
    sentences = [
        answer(evaluation),
        f"In {evaluation.n_patients} patients, {who}, the error of the predicted histology features was "
        f"{ratio.value:.1%} (95% CI {ratio.low:.1%} to {ratio.high:.1%}) of the error of ignoring the MRI and giving "
        "everyone the training average.",
        f"Predictions leaned toward the right patient {'more' if evaluation.overall_p <= ALPHA else 'no more'} than "
        f"chance explains ({format_p(evaluation.overall_p, 'p')}).",
    ]
    if total:
        sentences.append(f"At a false discovery rate of {percent(fdr)}, {scores_finding(evaluation, 'none')}")
    if adjusted is not None:
        sentences.append(
            f"Adjusted for {listed(adjusted.confounders)}, the overall {format_p(adjusted.overall_p, 'p')}."
        )
    tile = evaluation.l1_ratio.get("tile")
    if tile is not None and tile.value >= 1:
        sentences.append(
            "Drawing loses detail: read back from the drawn tiles, the features had an error that was "
            f"{tile.value - 1:.0%} larger than that of giving everyone the training average."
        )
    return " ".join(sentences)


def headline(findings: Findings) -> str:
    evaluation = findings.evaluation
    flagged = f" Out of range: {len(findings.out_of_range)}." if findings.out_of_range else ""
    if findings.seen_in_training:
        flagged += f" Left out of every figure, because they trained the model: {len(findings.seen_in_training)}."
    if evaluation is None:
        return f"Patients predicted with the saved model: {len(findings.folds)}.{flagged}"
    return (
        f"{answer(evaluation)} In {evaluation.n_patients} paired patients the error was "
        f"{evaluation.l1_ratio['encoder'].value:.3f} of a constant's, and {evaluation.n_significant} of "
        f"{len(evaluation.agreement)} scores agreed.{flagged}"
    )
