"""The colors of every page and figure."""

# Okabe and Ito's colors, which readers with color blindness can tell apart.
BLUE, ORANGE, GREEN, RED, PURPLE, SKY = "#0072B2", "#E69F00", "#009E73", "#D55E00", "#CC79A7", "#56B4E9"
INK, GRAY, LIGHT = "#1f2328", "#8a9099", "#d9dde2"
