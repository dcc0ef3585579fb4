import pytest

from tests.support.classifiers import TINY_BACKBONE, tiny_weights
from vbiopsy.classifiers.fit import Trainer


@pytest.fixture(scope="session")
def backbone(tmp_path_factory):
    return {"backbone": TINY_BACKBONE, "weights": tiny_weights(tmp_path_factory.mktemp("backbone"))}


@pytest.fixture
def fits(monkeypatch):
    """For each classifier that is fitted: the classifier, and the patients that it learned from."""
    found, fit = [], Trainer.fit

    def recorded(trainer, rows, *others, **named):
        found.append((fit(trainer, rows, *others, **named), set(trainer.groups[rows])))
        return found[-1][0]

    monkeypatch.setattr(Trainer, "fit", recorded)
    return found
