"""The model that a command explains: a pack's score, a tile classifier, or the user's own."""

import copy
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from vbiopsy.apps.explain.methods.predictors import Predictor, TorchModel, model_predictor, pack_predictor
from vbiopsy.apps.explain.methods.stains import classic_normalization
from vbiopsy.apps.explain.options import OneModel, ShownModels
from vbiopsy.classifiers.files import load_classifier
from vbiopsy.classifiers.model import TileClassifier, output_slices
from vbiopsy.core.errors import InputError, some_of
from vbiopsy.core.tables import column_key
from vbiopsy.core.tables.columns import distinct_names
from vbiopsy.inputs.names import position_of
from vbiopsy.packs.pack import Pack

Classifier = TileClassifier | Path | str
MOST_UNASKED_SCORES = 3
_SAME_SCALE_RATIO = 1.25


def predictor_of(options: OneModel, pack: Pack) -> Predictor:
    return choose_predictor(
        pack, score=options.score, classifier=options.classifier, model=options.model, positive=options.positive
    )


def choose_predictor(
    pack: Pack,
    *,
    score: str | None = None,
    classifier: Classifier | None = None,
    model: TorchModel | None = None,
    positive: str | None = None,
) -> Predictor:
    """Exactly one of `score`, `classifier` and `model`. `positive` is the class whose probability is explained."""
    given = sum(choice is not None for choice in (score, classifier, model))
    if given != 1:
        raise InputError(
            f"name one model to explain, not {given}: --classifier DIR, or --score with one of the pack's "
            f"({some_of(pack.score_names) or 'it has none'}); in Python, also model=TorchModel(...)"
        )
    if classifier is not None:
        return classifier_predictor(pack, _opened(classifier, pack), positive)
    if score is None:
        return model_predictor(pack, _described(model), positive)
    if positive is not None:
        raise InputError(f"the pack's score {score} already names its class; leave out --positive")
    return pack_predictor(pack, score)


def shown_predictors(options: ShownModels, pack: Pack) -> list[Predictor]:
    """Any number of models that only score the tiles. Of many classes, those in `positive`, or else the first few."""

    def wanted(classes: Sequence[str]) -> Sequence[str | None]:
        named = [name for name in classes if column_key(name) in map(column_key, options.positive)]
        return named or (classes[:MOST_UNASKED_SCORES] if len(classes) > 2 else [None])

    predictors = [pack_predictor(pack, score) for score in options.score]
    if options.classifier is not None:
        opened = _opened(options.classifier, pack)
        several = len(opened.targets) > 1
        names = list(opened.score_meanings)[:MOST_UNASKED_SCORES] if several else wanted(opened.classes)
        predictors += [classifier_predictor(pack, opened, name) for name in names]
    if options.model is not None:
        classes = [*map(str, _described(options.model).classes)]
        predictors += [model_predictor(pack, options.model, name) for name in wanted(classes)]
    return distinctly_named(predictors)


def classifier_predictor(pack: Pack, classifier: TileClassifier, positive: str | None = None) -> Predictor:
    """With the classifier's own stain normalization. `positive` is one of its classes, or of its scores."""
    outputs = [
        (target, own, position)
        for target, own in zip(classifier.targets, output_slices(classifier.targets), strict=True)
        for position in range(target.outputs)
    ]
    scored = [row for row, (target, _, position) in enumerate(outputs) if position in target.scored_outputs]
    named = dict(zip(classifier.score_meanings, scored, strict=True))
    if positive is None and len(scored) > 1:
        raise InputError(f"the classifier predicts {some_of(classifier.classes, 12)}; choose one with --positive")
    if positive is None:
        row = scored[0]
    else:
        row = (
            named[positive] if positive in named else position_of(positive, classifier.classes, "classifier's classes")
        )
    target, own, position = outputs[row]
    on_device = classifier if classifier.device == pack.device else copy.deepcopy(classifier).to(pack.device)
    model = TorchModel(lambda images: on_device(images)[:, own], "tiles", target.classes)
    predictor = model_predictor(pack, model, target.classes[position] if target.classes else None)
    tile_um = classifier.spec.tile_um
    notice = ""
    if tile_um and not 1 / _SAME_SCALE_RATIO <= tile_um / pack.space.tile_um <= _SAME_SCALE_RATIO:
        notice = (
            f"The classifier was trained on tiles of {tile_um:g} µm, and the pack {pack.name} draws tiles of "
            f"{pack.space.tile_um:g} µm: it is explained at a magnification that it has not seen."
        )
    predictor = replace(predictor, name=classifier.classes[row], notice=notice)
    stain = classifier.spec.stain
    return predictor if stain == "none" else classic_normalization(stain).before(predictor)


def distinctly_named(predictors: Sequence[Predictor]) -> list[Predictor]:
    """Scores are columns of one table."""
    names = distinct_names([predictor.name for predictor in predictors])
    return [replace(predictor, name=name) for predictor, name in zip(predictors, names, strict=True)]


def _opened(classifier: Classifier, pack: Pack) -> TileClassifier:
    return classifier if isinstance(classifier, TileClassifier) else load_classifier(classifier, pack.device)


def _described(model: object) -> TorchModel:
    if not isinstance(model, TorchModel):
        raise InputError(
            f"model is a {type(model).__name__}; say what it reads and gives, as in "
            "model=vbiopsy.TorchModel(network, reads='tiles', classes=['low', 'high'])"
        )
    return model
