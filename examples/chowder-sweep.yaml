# The ANOVA study's design, 288 cells, with a scorer narrow enough for a CPU.
name: chowder-design
base:
  encoder: {features: bags}   # a folder of your own, beside this file
  pooling: {name: chowder, form: five-convolution, scorer: [64, 32, 16, 8]}
  head: softmax
  solver: {epochs: 20}
factors:
  weight_decay: [0, 0.1]
  hidden: [[64], [128, 64], [256, 128, 64]]
  dropout: [0.2, 0.5, 0.8]
  top: [5, 10, 20, 40]
  bottom: [0, 5, 10, 20]
replicates: 3
response: macro_f1
