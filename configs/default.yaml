# The default settings, as `vbiopsy config` prints them. A file for --config needs only what it changes.

# The same seed gives the same result, except in training on a GPU.
seed: 0
# auto, cpu, cuda or cuda:N; auto takes CUDA where there is one.
device: auto
# Patients worked on at once. Empty: from the machine's cores and memory.
workers: null
# A pack's name or folder. Empty: the folder's earlier one, histoxgan-ctranspath if installed, or pancancer.
pack: null
# Whose scores a study uses, if the pack has several tissues': breast, colorectal or all. Empty: breast.
tissue: null

mri:
  # `post` is the phase nearest this time after injection; where times are not known, it is `post1`.
  post_time_s: 120.0
  # Kinetics take the phase nearest this time as the late one; where times are not known, they take the last.
  late_time_s: 450.0
  # Register each phase rigidly to `post`, on which masks are usually drawn.
  motion_correction: false
  # Divide every phase by one N4 bias field, estimated on the pre-contrast phase.
  bias_correction: false
  # Side of the cubic voxels on which radiomics are computed.
  spacing_mm: 1.0
  # How far the tumor is eroded and dilated.
  margin_mm: 3.0
  # The least denominator of percent enhancement, as a share of the mean pre-contrast intensity of tissue.
  enhancement_floor: 0.1

segmentation:
  # `bundled`, `ftv` (needs a `box`), or a folder: a trained segmenter, a MONAI bundle or nnU-Net results.
  segmenter: bundled
  # Lesions within this distance of the likeliest join the mask; the others are only reported.
  satellite_mm: 10.0
  # What a MONAI bundle or nnU-Net takes as each input channel; by default, read from its channel names.
  channels: null
  # Average an nnU-Net over mirror images, as its own program does by default; up to 8 times slower.
  nnunet_mirroring: false
  # Functional tumor volume: the least early enhancement.
  ftv_enhancement_percent: 70.0
  # Functional tumor volume: how many of a voxel's 26 neighbors must pass as well.
  ftv_neighbors: 4
  # Functional tumor volume: the least pre-contrast signal, as a share of its 95th percentile in the box.
  ftv_background_percent: 60.0

  # For `vbiopsy train segmenter`.
  training:
    # The optimizer steps of each network. A stopped or finished run goes on from where it was if this is raised.
    steps: 2000
    # Each step takes this many patches of 96 mm.
    batch_size: 4
    # The default suits the bundled start; use 0.003 from a random one. It falls to 0 over the last half of steps.
    learning_rate: 0.001
    # This share of a cohort's patients is kept out of training, to measure Dice and HD95.
    held_out: 0.2
    # Without a cohort, accuracy is measured on this many simulated studies. Every other one is a hard one.
    simulated_held_out: 20
    # Then train a second, close look at small lesions on this many simulated studies. With 0, the result has none.
    second_look_studies: 0
    # The weights that training starts from. The anatomy network is trained only with `random` and no cohort.
    start: bundled

radiomics:
  # `native`, or `pyradiomics` where that library is installed. Both give the same names and values.
  engine: native
  # A pyradiomics parameter file, as its path or its content. It applies to every map and region.
  parameters: {setting: {binCount: 64}, imageType: {Original: {}, Wavelet: {}}}
  # The surface behind mesh features. `closed` (native engine only) is that of models from release 0.2 and before.
  mesh: pyradiomics
  # Add the kinetic features. Empty: yes, but not for the paper's recipe or a saved model that lacks them.
  kinetics: null

histology:
  # Let all the tissue of a slide with no annotation file count as tumor.
  whole_slides: false
  # The annotation classes that are tumor; empty for the usual words, such as Tumor and Malignant.
  roi_labels: []
  # Where roi is `auto`, the pack whose score chooses the tumor's tiles; empty for the command's own.
  roi_pack: null
  # The score that chooses, which must be a probability; empty for the pack's tumor scorer.
  roi_score: null
  # A tile is tumor if that score is above this.
  roi_threshold: 0.5
  # A tile with a larger share of gray pixels is background.
  max_gray_fraction: 0.6
  # A tile with a larger share under a marker's ink is dropped; 1 keeps all, as the published models did.
  max_ink_fraction: 0.2
  # A tile whose Laplacian has a lower variance is blurred; 0 keeps all, as the published models did.
  min_sharpness: 0.0
  # A study samples a slide until its mean is this close, in distances between two cancers' tiles; 0 takes all.
  mean_tolerance: 0.0175
  # The feature space of other tools' bags that do not record it: `pack`, or the space written out.
  foreign_space: null
  # A local file with the extractor's weights, instead of the Hugging Face hub.
  extractor_weights: null

encoder:
  # `tuned` starts at ridge and chooses its settings inside the fold; `paper` is the published recipe.
  recipe: tuned
  # Radiomics become uniform ranks, or z-scores clipped at 5; `auto`: ranks, unless z-scores clearly do better.
  input_scaling: auto
  # The scale on which histology is fitted and errors measured. `auto`: ranks if its columns differ in unit.
  target_scaling: auto
  # Remove site effects from the radiomics with ComBat, fitted in the fold.
  combat: false
  # Keep only features whose ICC under small changes of the mask reaches this, such as 0.8. Empty keeps all.
  min_stability: null
  # Weight of the second loss term, which passes through the generator and the extractor.
  generator_weight: 1.0
  # For the tuned recipe: how often each training patient passes through the generator and back.
  generator_epochs: 2
  # Try those passes on a few patients first, and skip them unless that clearly helps. Off, every fit makes them.
  generator_trial: true
  # Tiles in each patient's mosaic, from which the scores are read. Empty: 16, or 1 for the paper's recipe.
  mosaic_tiles: null

validation:
  # Patients are split into random folds, or each site is a fold of its own.
  design: folds
  # The number of random folds.
  folds: 5
  # Repeat with new random folds. Errors and agreement average the repeats; tiles and scores come from the first.
  repeats: 1
  # A column of the cohort table whose values are spread evenly over the folds.
  stratify: null
  # The cohort table's column of scanners or hospitals. Empty: `site`, if there is one.
  site_column: null
  # Tumor size: a column of the radiomics or of the cohort table. Empty: the tumor's volume in the radiomics.
  size_column: null
  # Columns of measured values in the cohort table: `name`, for the score of that name, or `score=column`.
  measured: []
  # The false discovery rate over the scores (Benjamini-Hochberg).
  fdr: 0.05
  # The share of patients whose real score a conformal interval should hold.
  coverage: 0.9
  # Draw this many more tiles a patient to show what the MRI allows, and as many to show how a tumor varies.
  extra_tiles: 2

scorers:
  # `attention` is attention-MIL. `ridge` is linear in a patient's mean vector, and suits a few hundred or fewer.
  method: attention
  # The number of folds of cross-validation.
  folds: 5
  # Repeat the cross-validation with new folds, and average.
  repeats: 1
  # The false discovery rate (Benjamini-Hochberg) at which a score passes.
  fdr: 0.05
  # The penalty of `ridge`, as a multiple of the number of features. 3 expects them to explain a quarter at most.
  penalty: 3.0
  # At most this many tiles of each patient, drawn at random, are kept in memory.
  max_tiles: 1024
  # The width of the layer that all targets share; each target has its own attention and output.
  hidden: 256
  # The share of the hidden units that are dropped in training.
  dropout: 0.5
  # AdamW's step size.
  learning_rate: 0.0005
  # AdamW's weight decay.
  weight_decay: 0.01
  # The number of bags in one step.
  batch_size: 32
  # The number of tiles drawn from each bag for one step.
  tiles_per_step: 128
  # Training takes at most this many steps, and fewer where the loss on held-back bags stops falling.
  max_steps: 2000

survival:
  # The values that mean the event happened. They are needed unless it is coded 0/1 or in words like dead/alive.
  event_values: []
  # The values that mean no, for an outcome with more than two codes: response=2, or {response: [2, 3]} in YAML.
  negative_values: {}
  # A column's own codes for missing, beside NA, NP and the like: age=999, or {age: [999]} in YAML.
  missing_values: {}
  # Adjust for these columns. Numbers enter as they are, and words as categories against the most common one.
  covariates: []
  # Also adjust for these columns, whose numbers are codes of categories.
  categorical: []
  # Each group of these columns gets its own baseline risk. In a prognostic model, they enter as categories.
  strata: []
  # Columns with a yes-or-no outcome, such as complete response. They need no time.
  binary_outcomes: []
  # The values that mean yes in a binary outcome not coded 0/1 or yes/no: response=1, or {response: [1]} in YAML.
  positive_values: {}
  # The false discovery rate over the scores, for each outcome.
  fdr: 0.05
  # Draw Kaplan-Meier curves for these scores. If empty, they are drawn for the four with the smallest p.
  curves: []
  # The curves compare this many groups of equal size: 2 cuts at the median, and 3 at the tertiles.
  curve_groups: 2
  # The unit of the times, such as days, where the table gives none.
  time_unit: ''
  # Convert the times to this unit, for every table and figure.
  time_in: null
  # Analyze only these patients, as in er=1, stage!=IV or 'age>=50'. Of several = for one column, any will do.
  where: []

manuscript:
  # The rows of the table of patients. If empty, they are the covariates and well-known columns such as age.
  describe: []
  # The scores in forest plots and on patients' cards. If empty, they are those with the smallest p.
  show: []
  # What to call a column or a score: 'age=Age (years)', or {age: Age (years)} in YAML.
  names: {}
  # What to call a value: er=0:Negative, or {er: {0: Negative}} in YAML. The first is the reference of the ratios.
  levels: {}
  # Show a column in a larger unit: tumor_volume_mm3=1000 turns mm³ into mL.
  divide: {}
  # Give a covariate's ratio for this many units: age=10 gives it per 10 years.
  per: {}

executor:
  # A patient's stage that takes longer is stopped, and that patient fails.
  timeout_minutes: 180.0
  # A worker that uses more is stopped, and its patient fails. Empty: three quarters of the usable memory.
  memory_gb: null
  # Address of a running Dask scheduler. Empty: work on this machine.
  scheduler: null
  # Start `workers` SLURM jobs through dask-jobqueue.
  slurm: null
# Any option of any command, by their names in Python, as in {train_ensemble: {members: 3}}.
commands: {}
