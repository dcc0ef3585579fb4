from vbiopsy.classifiers.trained_on import patient_digest, seen_among


def test_a_patient_is_known_again_under_any_of_their_names_and_keeps_their_fold():
    record = {patient_digest("visit-2"): 3, patient_digest("p1"): 0}
    patients = {"p9": ["p9", "visit-2"], "new": ["new"], "p1": ["p1"]}
    assert list(seen_among(record, patients).items()) == [("p1", 0), ("p9", 3)]
