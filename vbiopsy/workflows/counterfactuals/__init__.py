"""The commands that train a mapper, draw its patch groups, and map a model's attention."""
