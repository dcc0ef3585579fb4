import pickle

import pytest

from vbiopsy.core.errors import InputError, naming


def test_the_remedy_follows_the_cause_and_stays_apart_in_another_process():
    error = pickle.loads(pickle.dumps(InputError("it is empty; wholly", "fill it in")))

    assert (str(error), error.cause) == ("it is empty; wholly; fill it in", "it is empty; wholly")


def test_naming_a_file_keeps_the_remedy_apart():
    with pytest.raises(InputError, match=r"^a\.csv: it is empty; fill it in$") as raised, naming("a.csv"):
        raise InputError("it is empty", "fill it in")

    assert raised.value.remedy == "fill it in"
