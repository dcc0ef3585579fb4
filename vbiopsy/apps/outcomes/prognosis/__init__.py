"""`vbiopsy prognosis`: one validated model of all the scores and the clinical factors."""
