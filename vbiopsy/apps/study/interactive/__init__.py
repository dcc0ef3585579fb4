"""A saved model as an object, for notebooks and programs."""
