"""The page of a Bayesian network."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from lifelines.statistics import multivariate_logrank_test
from matplotlib.figure import Figure

from vbiopsy.apps.outcomes.network.fitting import PRIOR_PATIENTS
from vbiopsy.apps.outcomes.network.model import BayesianNetwork
from vbiopsy.apps.outcomes.network.settings import NetworkSettings
from vbiopsy.apps.outcomes.network.validation import FOLDS, REPEATS, NetworkValidation
from vbiopsy.apps.outcomes.report.plots import LEAST_P, kaplan_meier
from vbiopsy.core.errors import some_of
from vbiopsy.report.accuracy import readable
from vbiopsy.report.manuscript.wording import Wording
from vbiopsy.report.page import Block, Plot, Section, Table, Text
from vbiopsy.report.plots import auroc_plot
from vbiopsy.report.words import format_p, with_interval
from vbiopsy.stats.outcomes.kaplan_meier import fit_curve


def network_headline(network: BayesianNetwork, validation: NetworkValidation, wording: Wording) -> str:
    outcome = network.nodes[-1]
    names = wording.scores(network.nodes[parent].name for parent in outcome.parents)
    parents = some_of(names) or "none of the variables"
    return (
        f"In {len(validation.risk)} patients, the network links {outcome.name} to {parents}. Held-out AUROC "
        f"{with_interval(validation.auroc)}; the scores add {with_interval(validation.gain_from_scores, signed=True)}."
    )


def structure_section(
    network: BayesianNetwork, figure: Figure, edges: pd.DataFrame, headline: str, notes: Sequence[Text]
) -> Section:
    caption = (
        "Scores are blue, clinical factors gray and the outcome red. Thicker edges improve the AIC more. Dashed ones "
        "would not pass the stricter BIC, and chance alone gives some. An arrow is a dependence, not a cause: many fit "
        "as well the other way round."
    )
    risks = network.conditional_table(network.nodes[-1])
    blocks: list[Block] = [
        Text(headline),
        Plot.of(figure, caption),
        *notes,
        Table(risks.iloc[:, [*range(risks.shape[1] - 2), -1]], "The risk, given the outcome's parents.", shown=24),
    ]
    if len(edges):
        blocks.append(Table(edges.rename(columns={"aic_gain": "AIC gain"}), "How much worse the AIC is without each."))
    return Section("The network", blocks)


def validation_section(validation: NetworkValidation, performance: pd.DataFrame, wording: Wording) -> Section:
    models = {"The network": validation.auroc, "The network without the scores": validation.without_scores}
    models |= {f"{wording.score(name)} alone": estimate for name, estimate in validation.alone.items()}
    calls = (
        "Leave-one-out. A patient is at high risk if the risk is above the share of events among the other patients. "
        "The AUROC is that of the figure above."
    )
    pooled = (
        f"Ranking the leave-one-out risks against each other gives an AUROC of {validation.pooled_auroc:.3f}. That "
        "figure is biased low: of two like patients, the one with the event is left out of the count of events."
    )
    figure = auroc_plot(models, list(models.values()), [row == 0 for row in range(len(models))])
    caption = (
        "Over pairs of patients who were held out together, with the same folds for every row. A variable that tells "
        "nothing can fall below 0.5: when it leans one way in the training patients, it leans the other in the rest."
    )
    return Section("Held-out patients", [Plot.of(figure, caption), Table(readable(performance), calls), Text(pooled)])


def risk_groups_section(high: np.ndarray, time: np.ndarray, event: np.ndarray) -> Section:
    timed = time >= 0
    high, time, event = high[timed], time[timed], event[timed]
    if high.all() or not high.any():
        return Section("Risk groups", [Text("There are no curves: the patients with a time are not in two groups.")])
    groups = {"Low risk": ~high, "High risk": high}
    curves = [fit_curve(name, time[rows], event[rows]) for name, rows in groups.items()]
    line = format_p(multivariate_logrank_test(time, high, event).p_value, "log-rank p", LEAST_P)
    caption = (
        f"Kaplan-Meier curves of the {len(time)} patients with a time, by their leave-one-out group. Each one's group "
        "rests on the others' outcomes, which makes p somewhat too small."
    )
    return Section("Risk groups", [Plot.of(kaplan_meier("By risk group", curves, "", [line]), caption)])


def pairs_section(tests: pd.DataFrame, fdr: float) -> Section:
    caption = (
        f"Fisher's exact test for each pair of variables, cut as in the network. {tests['significant'].sum()} of "
        f"{tests['p'].count()} pairs are associated at a false discovery rate of {fdr:g} (Benjamini-Hochberg)."
    )
    return Section("Pairs of variables", [Table(tests.rename(columns={"cramers_v": "Cramér's V"}), caption, shown=10)])


def methods_section(settings: NetworkSettings, notes: Sequence[str]) -> Section:
    rules = ["the outcome could only be a child", *(f"{root} could only be a parent" for root in settings.roots)]
    rules += [f"{parent} → {child} was required" for parent, child in settings.require]
    rules += [f"{parent} → {child} was forbidden" for parent, child in settings.forbid]
    text = (
        f"Numbers without a given cut were cut into {settings.bins} groups of equal size. Edges were learned from the "
        f"patients with every value, by hill climbing on the AIC (pgmpy) with {settings.restarts} restarts and at most "
        f"{settings.max_parents} parents a variable; {', '.join(rules)}. Each table of probabilities was counted from "
        f"all who have its variables, with {PRIOR_PATIENTS:g} patients like the whole cohort added to each row. "
        "Unknown values were summed over. Cuts, edges and tables were fitted again in every fold, both of "
        f"leave-one-out and of the {REPEATS} repeats of up to {FOLDS} stratified folds that give the AUROCs. The "
        "outcome is a yes or no, whatever the length of follow-up."
    )
    return Section("Methods", [Text(text), Text(" ".join(notes))])
