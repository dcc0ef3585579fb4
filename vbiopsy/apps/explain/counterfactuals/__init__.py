"""MMRMapping: a learned edit that flips a model's call, kept to the regions that the model attends to."""
