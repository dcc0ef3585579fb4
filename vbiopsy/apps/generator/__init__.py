"""Training a generator, judging it, and comparing it with other ways to redraw a tile."""
