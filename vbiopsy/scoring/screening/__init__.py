"""Screening many markers in many cohorts, by logistic regression on tiles."""
