import pytest

from tests.support.mappers import redness_model
from tests.support.packs import tiny_pack
from vbiopsy.apps.explain.methods.predictors import model_predictor


@pytest.fixture(scope="package")
def pack(tmp_path_factory):
    return tiny_pack(tmp_path_factory.mktemp("packs") / "tiny")


@pytest.fixture(scope="package")
def model(pack):
    return redness_model(pack)


@pytest.fixture(scope="package")
def predictor(pack, model):
    return model_predictor(pack, model)
