"""The methods paragraph, written from the settings that ran."""

from collections.abc import Hashable
from importlib.metadata import version

from vbiopsy.apps.study.report.labels import PREDICTORS, SCALES, listed
from vbiopsy.encoder import hidden_layer, unit_groups
from vbiopsy.encoder.drawing import CALIBRATION_MOSAICS
from vbiopsy.encoder.evaluation import Evaluation
from vbiopsy.encoder.findings import Findings
from vbiopsy.encoder.manifest import PackReference
from vbiopsy.encoder.settings import EncoderSettings, ValidationSettings
from vbiopsy.report.manuscript.checklist import Item, Statement, said
from vbiopsy.report.words import percent
from vbiopsy.stats.bootstrap import RESAMPLES

_INPUT_SCALINGS = {
    "rank": "turned to uniform ranks",
    "standard": "turned to z-scores clipped at 5",
    "auto": "turned to uniform ranks, or to z-scores clipped at 5 where those clearly lowered the leave-one-out error",
}


def study_methods(findings: Findings, design: ValidationSettings, seed: int, size_column: Hashable) -> list[Statement]:
    manifest = findings.manifest
    encoder = EncoderSettings.model_validate(manifest.encoder_settings)
    statements = [
        said("The approach follows Howard et al. (2024)." if encoder.recipe != "paper" else ""),
        said(_design(findings, design), Item.SAMPLE_SIZE, Item.DATA_SPLIT, Item.TESTING_TECHNIQUE),
        said(
            _preprocessing(findings, encoder),
            Item.NUMBER_OF_FEATURES,
            Item.MISSING_DATA,
            Item.FEATURE_SCALING,
            Item.DIMENSION_REDUCTION,
            *(() if encoder.min_stability is None else (Item.SEGMENTATION_RELIABILITY,)),
        ),
        said(_encoder(findings, encoder), Item.ALGORITHM, Item.TRAINING_AND_TUNING, Item.MODEL_SELECTION),
    ]
    if findings.persons.duplicated().any():
        text = "A person's rows shared every split, and were averaged before every test and interval."
        statements.append(said(text, Item.DATA_SPLIT))
    if manifest.pack is not None:
        statements.append(said(_drawing(manifest.pack, manifest.mosaic_tiles), Item.REFERENCE_STANDARD))
    if findings.evaluation is not None:
        statements += _statistics(findings.evaluation, design, size_column)
    shortcut = f", of which {CALIBRATION_MOSAICS} were drawn" if manifest.mosaic_tiles > 1 else ""
    conformal = (
        f"Conformal intervals of {percent(manifest.coverage)} were calibrated on left-out predictions of each "
        f"model's own training patients{shortcut}."
    )
    used = f"The analysis used vbiopsy {version('vbiopsy')} with seed {seed}."
    return [*statements, said(conformal, Item.UNCERTAINTY), said(used)]


def _drawing(pack: PackReference, tiles: int) -> str:
    space = pack.space
    geometry = f"{space.tile_px} px, {space.tile_um:g} µm"
    drawn = f"Tiles were drawn by the pack {pack.name} ({space.extractor} features, {geometry})"
    if tiles == 1:
        return f"{drawn}, and its scorers read each tile's features and each slide's mean features."
    return (
        f"{drawn}. Each patient's mosaic had {tiles} tiles, drawn from the predicted features plus offsets between "
        "real tiles of one tumor (TCGA-BRCA), with the same offsets and layouts for all patients. The scorers read the "
        "mean features of each mosaic and of each slide."
    )


def _design(findings: Findings, design: ValidationSettings) -> str:
    trained = findings.manifest.choices.patients
    evaluation = findings.evaluation
    if findings.applied:
        external = (
            "" if evaluation is None else f", of whom {evaluation.n_patients} formed an external validation cohort"
        )
        return (
            f"A model fitted to {trained} patients was applied unchanged to {len(findings.folds)} patients{external}."
        )
    if design.design == "leave-one-site-out":
        scheme = f"leave-one-site-out cross-validation over {len(findings.choices) - 1} sites"
    else:
        scheme = f"{design.folds}-fold cross-validation by patient"
        scheme += f", stratified by {design.stratify}" if design.stratify else ""
        scheme += f", repeated {design.repeats} times" if design.repeats > 1 else ""
    return (
        f"Histology features of {trained} patients were predicted from radiomics under {scheme}; a final model was "
        "then fitted to them all. Every step was fitted on training patients alone."
    )


def _preprocessing(findings: Findings, encoder: EncoderSettings) -> str:
    manifest = findings.manifest
    unstable = ""
    if encoder.min_stability is not None:
        unstable = f", or had an ICC(2,1) under {encoder.min_stability} across small changes of the mask,"
    return (
        f"Of {len(manifest.input_names):,} radiomic features, those that were constant or missing in most "
        f"patients{unstable} were dropped ({manifest.choices.features:,} remained in the final model). The rest were "
        f"{_INPUT_SCALINGS[encoder.input_scaling]}, with missing values set to the center"
        f"{', and harmonized by site with ComBat' if manifest.harmonized_sites else ''}."
    )


def _encoder(findings: Findings, encoder: EncoderSettings) -> str:
    generator = findings.manifest.pack is not None and encoder.generator_weight > 0
    term = f"the L1 error of the features of the generated tile (weight {encoder.generator_weight:g})"
    if encoder.recipe == "paper":
        from vbiopsy.encoder import paper_recipe  # loads torch

        return (
            f"The encoder, with one hidden layer of {paper_recipe.HIDDEN_UNITS} leaky-ReLU units, was trained from a "
            f"random start for {paper_recipe.EPOCHS} epochs (Adam, learning rate {paper_recipe.LEARNING_RATE:g}) on "
            f"the L1 error of its prediction{f' plus {term}' if generator else ''}, as in Howard et al. (2024)."
        )
    models = findings.choices.values()
    final = findings.manifest.choices
    additions = {"a hidden layer": final.hidden_layer_used, "a correction by the generator": final.second_term_used}
    kept = " and ".join(name for name, used in additions.items() if used)
    text = (
        "The fitted model is ridge regression on principal components, with the penalty chosen by leaving out each "
        f"patient in turn{f', plus {kept}' if kept else ''}."
    )
    n_layers = sum(one.hidden_layer_used for one in models)
    n_terms = sum(one.second_term_used for one in models)
    if n_layers:
        text += (
            f" A hidden layer of {hidden_layer.INNER_FOLDS * unit_groups.UNITS} leaky-ReLU units was trained "
            f"on the L1 error, stopped early on {hidden_layer.INNER_FOLDS} inner folds, and kept where it lowered "
            f"their error ({n_layers} of {len(models)} models)."
        )
    else:
        text += " A hidden layer was tried and discarded, as it did not lower the error of held-out training patients."
    if n_terms:
        from vbiopsy.encoder import second_term  # loads torch

        text += (
            f" The output layer was then trained for {encoder.generator_epochs} epochs on the L1 error plus {term}, "
            "through the frozen generator and extractor; the change was kept where it lowered the sum in held-out "
            f"training patients and raised the first term by at most {percent(second_term.MAX_COST)} "
            f"({n_terms} of {len(models)} models)."
        )
    elif generator and encoder.generator_epochs:
        text += " Training through the generator was tried and discarded, for lack of a clear gain within training."
    if generator and encoder.generator_epochs and encoder.generator_trial:
        text += (
            " In each fit, that training began with one pass over a few training patients, and went ahead only if "
            "this clearly helped a few others."
        )
    return text


def _statistics(evaluation: Evaluation, design: ValidationSettings, size_column: Hashable) -> list[Statement]:
    baselines = [PREDICTORS[name].lower() for name in ("constant", "size", "site", "ridge") if name in evaluation.l1]
    folded = evaluation.cross_validated
    errors = (
        f"Mean absolute error, in {SCALES[evaluation.scaling]}, was compared with these baselines: "
        f"{', '.join(baselines)}; 95% intervals are from {RESAMPLES:,} bootstrap samples of patients."
    )
    tests = (
        "Agreement was "
        f"Pearson's r{' after centering within folds' if folded else ''}, tested one-sided by Fisher's z"
        f"{' with its variance doubled, since folds train on one another' if folded else ''}; the larger of the "
        f"p-values for values and for ranks was corrected by Benjamini-Hochberg at {percent(design.fdr)}. One overall "
        "test compared the inner product of predicted and real features with its permutation variance"
        f"{', also doubled' if folded else ''}."
    )
    statements = [said(errors, Item.METRICS, Item.UNCERTAINTY, Item.STATISTICAL_COMPARISON), said(tests, Item.METRICS)]
    adjusted = evaluation.adjusted
    if adjusted is not None:
        size = f" (size was a cubic in the rank of {size_column})" if "size" in adjusted.confounders else ""
        text = f"Both tests were repeated as partial correlations given {listed(adjusted.confounders)}{size}."
        statements.append(said(text, Item.CONFOUNDERS))
    return statements
