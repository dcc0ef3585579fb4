import json
from pathlib import Path

import pandas as pd
import pytest

import vbiopsy

SAMPLE = Path(__file__).parent / "samples" / "prognosis-v1.json"


def test_a_stored_prognostic_model_opens_and_gives_the_risks_of_its_equation():
    patients = pd.DataFrame({"Age": [45, 75], "stage": ["I", "III"], "noise": [0, 1], "signal": [2, 9]})
    risks = vbiopsy.load_prognosis(SAMPLE).predict(patients)
    assert risks["combined"].tolist() == pytest.approx([0.169181, 0.999343], abs=1e-6)
    assert risks["risk_group"].tolist() == ["Low", "High"]


@pytest.mark.parametrize(
    "damage",
    [
        lambda models: models["equations"]["combined"]["scores"].pop(),
        lambda models: models["equations"].pop("combined"),
        lambda models: models["scores"]["mean"].pop(),
        lambda models: models["event_times"].pop(),
    ],
)
def test_a_model_whose_parts_do_not_fit_is_refused(tmp_path, damage):
    fields = json.loads(SAMPLE.read_bytes())
    damage(fields["models"])
    (tmp_path / "prognosis.json").write_text(json.dumps(fields))
    with pytest.raises(vbiopsy.InputError, match="is damaged"):
        vbiopsy.load_prognosis(tmp_path)
