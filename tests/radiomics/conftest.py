import pytest

from tests.support.radiomics import need_pyradiomics


@pytest.fixture(params=["native", "pyradiomics"])
def engine(request):
    if request.param == "pyradiomics":
        need_pyradiomics()
    return request.param
