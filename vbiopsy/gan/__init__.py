"""The generator that draws a tile from a feature vector, and its training."""
