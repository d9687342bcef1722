# Runs on the demo cohort in about a minute, most of it spent encoding the tiles.
name: demo-sweep
base:
  encoder: resnet18
  view: tiles
  head: softmax
  solver: {epochs: 10}
factors:
  pooling: [mean, max, attention]
  dropout: [0, 0.5]
  class_weights: [none, balanced]
replicates: 6
