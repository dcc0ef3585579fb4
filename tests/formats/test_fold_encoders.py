import json
from pathlib import Path

import numpy as np

from vbiopsy.encoder.fold_encoders import load_fold_encoder


def test_a_stored_fold_encoder_gives_its_stored_values():
    folder = Path(__file__).parent / "samples" / "fold-encoders-v1"
    encoder, expected = load_fold_encoder(folder, "2"), json.loads((folder / "expected.json").read_text())
    scaled = encoder.preprocessing.scale(np.array(expected["radiomics"]), np.array(expected["sites"]))
    np.testing.assert_allclose(encoder.predict_scaled(scaled), expected["features"], rtol=1e-4, atol=1e-6)
