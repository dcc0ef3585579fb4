"""Reviewing masks: the queue, the images of one patient, and the decisions."""
