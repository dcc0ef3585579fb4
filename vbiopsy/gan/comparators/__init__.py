"""The paper's comparators: encoders that redraw a tile with an ordinary StyleGAN2."""
