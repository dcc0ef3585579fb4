# What users' programs may rely on. Only add to it.
# In a command, ... marks an option that may be repeated, and ! one that takes no value.
commands:
  demo: --out --config --seed --device --workers
  cohort: ARGUMENT --out
  check: ARGUMENT --out --notes! --pack --model --config --workers
  run: ARGUMENT --out --pack --tissue --model --extrapolate! --segmenter --config --seed --device --workers
  explore: ARGUMENT --pack --model --radiomics --directions... --index --port --config --device
  config: ''
  segment: ARGUMENT --out --segmenter --config --device --workers
  radiomics: ARGUMENT --out --engine --segmenter --config --device --workers
  embed: ARGUMENT --out --pack --extractor --tile-um --tile-px --roi --mpp --config --device --workers
  reconstruct: ARGUMENT --out --pack --roi --mpp --max-tiles --config --device
  score: ARGUMENT --out --pack --tissue --roi --mpp --heatmap... --no-heatmaps! --config --device
  classify: ARGUMENT --classifier --out --labels --group --heatmap... --no-heatmaps! --roi --mpp --tile-um --config
    --device
  detect: ARGUMENT --detector --out --threshold --mpp --pack --config --device
  cores: ARGUMENT --out --reference --labels --group --tile-px --overlap --min-tissue
  crossval: --radiomics --histology --out --pack --tissue --cohort --design --folds --repeats --stratify --site
    --size --measured... --perturbed... --extrapolate! --config --seed --device
  survival: ARGUMENT --clinical --out --time... --event --event-value... --follow-up... --start --end... --covariate...
    --categorical... --strata... --binary... --positive... --negative... --missing... --blank... --id --folds --curve...
    --time-unit --config
  network: ARGUMENT --clinical --event --out --event-value... --score... --factor... --categorical... --cut... --bins
    --root... --require... --forbid... --max-parents --fdr --time... --follow-up... --start --end... --blank...
    --negative... --missing... --id --seed
  screen: ARGUMENT --labels --out --target... --group --positive --cohort --within --folds --fdr --min-auroc --permutations
    --max-tiles --shuffles --config --seed
  evaluate: ARGUMENT --out --pack --training --labels --cohort --group --target... --positive --classifier --folds
    --layers --backbone --weights --sample --training-sample --mpp --roi --training-mpp --training-roi --config
    --seed --device
  models list: ''
  models show: ARGUMENT --all-scores!
  models pull: ARGUMENT --archive --scorers/--no-scorers! --extractor-weights --check/--no-check! --config --device
  models import: ARGUMENT --extractor --out --scorers --extractor-weights --fit --tile-um --input-px --check/--no-check!
    --config --device
  train segmenter: --out ARGUMENT --steps --config --seed --device --workers
  train generator: ARGUMENT --out --pack --extractor --tile-um --tile-px --input-px --stain --roi --mpp --recipe
    --images --batch --micro-batch --pool --stain-variation --learning-rate --half-precision/--no-half-precision!
    --checkpoint-images --patience --channels --style-dim --mapping-layers --feature-weight --r1-gamma --path-weight
    --style-mixing --ada/--no-ada! --ada-images --critic-weights --config --seed --device
  train scorers: ARGUMENT --out --labels --target... --classes... --expression --gmt --patients --by-site --method
    --tissue --passing-only! --pack --config --seed --device
  train classifier: ARGUMENT --out --labels --target... --group --positive --folds --recipe --backbone --weights
    --start --layers --last-stages --epochs --batch --learning-rate --weight-decay --balance/--no-balance! --augment/--no-augment!
    --stain --tile-px --tile-um --mpp --roi --max-tiles --config --seed --device
  train ensemble: ARGUMENT --out --labels --target... --group --positive --members --subsets --combine --folds --sensitivity
    --threshold --backbone --weights --start --layers --last-stages --epochs --batch --learning-rate --weight-decay
    --stain --tile-px --tile-um --mpp --roi --max-tiles --config --seed --device
  train augmented: ARGUMENT --positive --generator-saw --out --labels --target --group --pack --patches --candidates
    --folds --sensitivity --threshold --backbone --weights --layers --last-stages --epochs --batch --learning-rate
    --weight-decay --stain --tile-px --tile-um --mpp --roi --max-tiles --config --seed --device
  train detector: ARGUMENT --out --labels --target --group --positive --folds --mpp --pack --config --seed --device
  train mapper: ARGUMENT --out --classifier --score --positive --sample --steps --batch --learning-rate --lpips-weight
    --cycle-weight --perceptual --half-precision/--no-half-precision! --weights --pack --roi --mpp --config --seed
    --device
  train normalizer: ARGUMENT ARGUMENT --out --tile-px --tile-um --mpp --steps --batch --width --blocks --learning-rate
    --cycle-weight --identity-weight --config --seed --device
  explain transition: ARGUMENT --out --labels --target... --positive... --group --directions --start --score...
    --classifier --examples --steps --reach --folds --pack --roi --mpp --config --seed --device
  explain between: ARGUMENT ARGUMENT --out --score... --classifier --positive... --steps --pack --roi --mpp --config
    --device
  explain descent: ARGUMENT --out --score --classifier --positive --examples --steps --reach --pack --roi --mpp
    --config --seed --device
  explain audit: ARGUMENT --out --score --classifier --positive --normalize... --normalizer --target --labels --group
    --backbone --weights --folds --sample --components --examples --steps --pack --roi --mpp --config --seed --device
  explain attention: ARGUMENT --out --score --examples --grid --reach --pack --roi --mpp --config --seed --device
  explain cam: ARGUMENT --out --classifier --score --positive --examples --layer --pack --roi --mpp --config --seed
    --device
  explain counterfactual: ARGUMENT --mapper --out --classifier --score --judge --examples --steps --strength --toward
    --blend/--no-blend! --layer --pack --roi --mpp --config --seed --device
  explain patient: ARGUMENT --patient... --out --score --classifier --positive --model --radiomics --steps --pack
    --config --device
  explain radiomic: ARGUMENT --patient... --out --feature... --examples --score... --classifier --positive... --model
    --radiomics --steps --pack --config --device
  explain reader-sheet: ARGUMENT --out --labels --target --group --compare! --reference --question --feature...
    --items --per-group --px --seed
  explain reader-results: ARGUMENT... --key --out --after... --target --positive --feature... --test --seed
  search add: ARGUMENT --index --labels --group --extractor --pack --tile-um --tile-px --roi --mpp --max-tiles --config
    --seed --device
  search query: ARGUMENT --index --out --k/-k --where... --one-a-slide/--all-tiles! --mpp --config --device
  search markers: ARGUMENT --index
  search precision: ARGUMENT --out --target --k/-k... --where... --one-a-slide/--all-tiles! --seed
  search atlas: ARGUMENT --out --target --per --where... --seed
  search layers: ARGUMENT --rankings --out --backbone... --layer... --tile-px --weights --config --seed --device
functions:
  bayesian_network:
    positional: scores
    keywords: clinical event out factors categorical use_scores event_values negative_values missing_values time
      follow_up start end blank_values id_column seed
    result: edges failures folder headline network pairs risks sections validation
  check:
    positional: cohort
    keywords: out pack model config workers
    result: advice failures findings headline n_paired n_patients n_to_segment pack table
  classify:
    positional: input
    keywords: classifier out labels group heatmaps roi mpp tile_um config device
    result: calls failures folder headline performance scores sections tile_scores
  compare_reconstructions:
    positional: tiles
    keywords: out space labels group mpp referee config seed device
    result: failures folder headline table
  crossval:
    positional: radiomics histology
    keywords: out pack tissue cohort perturbed extrapolate config seed device
    result: agreement failures folder headline notes study summary
  demo:
    keywords: out config seed device workers
    result: agreement failures features folder headline scores statuses summary
  describe_pack:
    positional: pack
    result: card details digest folder manifest notes scores
  detect:
    positional: slides
    keywords: detector out threshold mpp pack config device
    result: annotations failures folder headline sections slides
  discover_cohort:
    positional: folder
    keywords: out
    result: failures headline path remarks table
  embed:
    positional: input
    keywords: out pack extractor tile_um tile_px roi mpp config device workers
    result: bags failures folder headline means statuses
  evaluate:
    positional: tiles
    keywords: out pack training labels cohort group target positive classifier config seed device
    result: agreement artifacts copies distances errors failures folder headline
  explain_attention:
    positional: input
    keywords: out score model positive pack roi mpp config seed device
    result: failures folder headline steps summary
  explain_audit:
    positional: input
    keywords: out score classifier model positive labels target group backbone weights normalize normalizer pack
      roi mpp config seed device
    result: failures folder headline steps summary
  explain_between:
    positional: first second
    keywords: out score classifier model positive pack roi mpp steps config device
    result: failures folder headline steps summary
  explain_cam:
    positional: input
    keywords: out score classifier model positive pack roi mpp config seed device
    result: failures folder headline steps summary
  explain_counterfactual:
    positional: input
    keywords: mapper out score classifier model judge pack roi mpp config seed device
    result: failures folder headline steps summary
  explain_descent:
    positional: input
    keywords: out score classifier model positive pack roi mpp config seed device
    result: failures folder headline steps summary
  explain_patient:
    positional: results
    keywords: patient out score classifier model positive study_model radiomics pack steps config device
    result: failures folder headline steps summary
  explain_radiomic:
    positional: results
    keywords: patient out feature score classifier model positive study_model radiomics pack config device
    result: failures folder headline steps summary
  explain_reader_results:
    positional: answers
    keywords: key out after target positive features test seed
    result: answers calls changes failures features folder headline odds_ratio_curve odds_ratios positive preferences
  explain_reader_sheet:
    positional: images
    keywords: out labels target group compare reference question features items per_group px seed
    result: failures folder headline key sheet
  explain_transition:
    positional: input
    keywords: out labels target positive group directions start score classifier model pack roi mpp config seed
      device
    result: failures folder headline steps summary
  explore:
    positional: folder
    keywords: pack model radiomics directions index port config device
  extract_radiomics:
    positional: cohort
    keywords: out engine segmenter config device workers
    result: failures folder headline masks radiomics statuses
  import_pack:
    positional: snapshot
    keywords: extractor out scorers extractor_weights fit tile_um input_px check config device
    result: card details digest folder manifest notes scores
  list_packs: {}
  load_classifier:
    positional: folder device
  load_ensemble:
    positional: folder device
    result: judge members of score spec targets trained_on
  load_network:
    positional: path
  load_normalizer:
    positional: folder
  load_pack:
    positional: pack device extractor_weights
  prepare_cores:
    positional: cores
    keywords: out reference labels group tile_px overlap min_tissue
    result: failures folder headline patches sections
  pull_pack:
    positional: name
    keywords: archive scorers extractor_weights check config device
    result: card details digest folder manifest notes scores
  reconstruct:
    positional: input
    keywords: out pack roi mpp max_tiles config device
    result: failures folder headline tiles
  run:
    positional: cohort
    keywords: out pack tissue model extrapolate segmenter config seed device workers
    result: agreement failures features folder headline scores statuses summary
  score:
    positional: input
    keywords: out pack tissue roi mpp heatmaps config device
    result: failures folder headline scores
  screen:
    positional: features
    keywords: labels out target group positive cohort within config seed
    result: failures folder headline sections shuffles table
  search_add:
    positional: input
    keywords: index labels group extractor pack tile_um tile_px roi mpp max_tiles config seed device
    result: failures folder headline n_added n_tiles statuses
  search_atlas:
    positional: index
    keywords: out target per where seed
    result: failures folder headline points
  search_layers:
    positional: tiles
    keywords: rankings out backbones layers tile_px weights config seed device
    result: best failures folder headline table
  search_markers:
    positional: screen
    keywords: index
    result: failures folder headline
  search_precision:
    positional: index
    keywords: out target k where one_a_slide seed
    result: failures folder headline table
  search_query:
    positional: images
    keywords: index out k where one_a_slide mpp config device
    result: failures folder headline hits results
  segment:
    positional: cohort
    keywords: out segmenter config device workers
    result: failures folder headline masks statuses
  survival:
    positional: scores
    keywords: clinical out time event follow_up start end blank_values id_column folds config
    result: binary failures folder headline left_out methods survival
  train_augmented:
    positional: tiles
    keywords: positive generator_saw out labels target group pack backbone weights layers config seed device
    result: ensemble failures folder gain headline performance risks sections
  train_classifier:
    positional: tiles
    keywords: out labels target group positive recipe config seed device
    result: classifier failures folder headline performance
  train_detector:
    positional: slides
    keywords: out labels target group positive folds mpp pack config seed device
    result: failures folder headline performance sections
  train_ensemble:
    positional: tiles
    keywords: out labels target group positive backbone weights start config seed device
    result: ensemble failures folder headline performance sections
  train_generator:
    positional: tiles
    keywords: out pack extractor tile_um tile_px input_px stain roi mpp critic_weights config seed device
    result: failures folder headline pack rank
  train_mapper:
    positional: input
    keywords: out score classifier model positive weights pack roi mpp config seed device
    result: failures folder headline steps summary
  train_normalizer:
    positional: source target
    keywords: out tile_px tile_um mpp config seed device
    result: checks failures folder headline normalizer
  train_scorers:
    positional: bags
    keywords: out labels targets classes expression gmt patients by_site method tissue passing_only higher_means
      pack config seed device
    result: failures folder headline pack performance
  train_segmenter:
    positional: cohort
    keywords: out steps config seed device workers
    result: failures folder headline held_out sections segmenter
