"""Simulated patients from a known Bayesian network."""

import numpy as np
import pandas as pd

PLANTED = {("age", "grade"), ("grade", "size"), ("grade", "nodes"), ("age", "event"), ("score", "event")}


def planted_patients(count, seed, effect=1.0):
    """`noise` is joined to nothing. With an effect of 0, so is the event."""
    random = np.random.default_rng(seed)
    age, score, noise = random.uniform(30, 70, count).round(), random.normal(size=count), random.normal(size=count)
    grade = random.binomial(2, np.where(age > 50, 0.7, 0.35))
    size = np.where(random.random(count) < np.array([0.15, 0.45, 0.8])[grade], "large", "small")
    nodes = np.where(random.random(count) < np.array([0.1, 0.35, 0.65])[grade], "positive", "negative")
    event = random.random(count) < 0.3 + effect * (0.2 * np.sign(score) + np.where(age > 50, -0.09, 0.2))
    columns = {"grade": grade, "size": size, "nodes": nodes, "event": np.where(event, "yes", "no")}
    table = pd.DataFrame(columns).astype("category").assign(age=age, score=score, noise=noise)
    table.index = pd.Index([f"{number:04}" for number in range(count)], name="patient")
    return table[["age", "grade", "size", "nodes", "noise", "score", "event"]]
