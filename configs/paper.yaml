# The virtual biopsy of Howard et al. (2024), as far as the paper and its notebook state it. For comparison, not for a
# new study: this encoder can do worse than a constant. docs/methods/departures.md lists what still differs, and why.
pack: histoxgan-ctranspath

mri:
  margin_mm: 3.0            # the tumor is eroded and dilated by about 3 mm

radiomics:
  kinetics: false           # shape, first-order and texture features alone

histology:
  whole_slides: false       # tiles come from the annotated tumor
  max_gray_fraction: 0.6
  max_ink_fraction: 1.0     # no filter for pen marks
  mean_tolerance: 0         # every tile of the tumor is embedded

encoder:
  # 768 hidden units from a random start, uncentered targets, no reduction and no early stopping; Adam at 1e-4 with
  # weight decay 1e-6, for 5 epochs of batches of 16 or 17 in a fixed order.
  recipe: paper
  generator_weight: 1.0     # both loss terms count equally
  input_scaling: standard   # the paper does not say how its radiomics were scaled
  target_scaling: none
  combat: false
  min_stability: null

validation:
  design: folds
  folds: 5
  repeats: 1
  fdr: 0.05
