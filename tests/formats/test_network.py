import json
from pathlib import Path

import pandas as pd
import pytest

import vbiopsy

SAMPLE = Path(__file__).parent / "samples" / "network-v1.json"


def test_a_stored_network_opens_and_gives_the_same_risks():
    patients = pd.DataFrame({"age": [40, 70, None], "grade": ["0", "2", "2"], "score": [1.5, -1, None]})
    assert vbiopsy.load_network(SAMPLE).risk(patients).tolist() == pytest.approx(
        [0.731684, 0.033378, 0.275418], abs=1e-6
    )


@pytest.mark.parametrize("parents", [[1], [3], [9]])
def test_a_network_whose_tables_do_not_fit_is_refused(tmp_path, parents):
    fields = json.loads(SAMPLE.read_bytes())
    fields["nodes"][0]["parents"] = parents
    (tmp_path / "network.json").write_text(json.dumps(fields))
    with pytest.raises(vbiopsy.InputError, match="is damaged"):
        vbiopsy.load_network(tmp_path)
