import numpy as np
import pandas as pd

from vbiopsy.apps.classifiers.report.classifier import performance_section
from vbiopsy.classifiers.performance import measure_patients_and_tiles
from vbiopsy.classifiers.predictions import Predictions
from vbiopsy.scoring.labels import Labels
from vbiopsy.scoring.targets import Target


def test_example_tiles_name_the_class_that_they_are_ranked_by():
    labels = Labels((Target(name="label", classes=("stroma", "tumor")),), np.array([[0.0], [1], [0], [1]]))
    scores = pd.DataFrame({"label": [0.1, 0.9, 0.3, 0.6]})
    predictions = Predictions.of_tiles(scores, labels, np.array(list("abcd")), np.array([1, 1, 2, 2]))
    tiles = np.zeros((4, 8, 8, 3), np.uint8)
    lowest, highest = performance_section(measure_patients_and_tiles(predictions), predictions, tiles).blocks[-1].cards
    assert highest.title == "label: highest probability of tumor rather than stroma"
    assert [picture.label for picture in highest.pictures] == ["0.90", "0.60", "0.30", "0.10"]
    assert lowest.pictures[0].label == "0.10"
