# Wong, Li & Tong, inset of Fig. 1: the best weight decay and the onset of overtraining against temperature.
grid:
  mode: batch
  rule: adaline
  reduction: sum
  init_norm: 0
  alpha: 5
  temperature: {start: 0, stop: 0.5, step: 0.005}  # quick: {start: 0, stop: 0.5, step: 0.02}
time: inf
compute: theory
phase: gen_error
