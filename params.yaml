cohort:
  recipe: demo
  root: synthetic-images
  seed: 0
protocol:
  repeats: 3
  outer_folds: 5
  inner_folds: 3
  seed: 0
  holdout: patient
statistics:
  replicates: 2000
  level: 0.95
