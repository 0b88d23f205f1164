# The two boundaries of batch Adaline over the (alpha, T) plane.
grid:
  mode: batch
  rule: adaline
  reduction: sum
  init_norm: 0
  weight_decay: 1  # of the group `theory` alone; the boundaries vary it
  alpha: {start: 0.25, stop: 64, num: 81, scale: log}  # quick: {start: 0.25, stop: 64, num: 25, scale: log}
  temperature: {start: 0, stop: 1, step: 0.0125}  # quick: {start: 0, stop: 1, step: 0.05}
time: inf
compute: theory
phase: gen_error
