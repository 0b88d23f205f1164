# Overtraining of batch Adaline (Wong, Li & Tong 1999, Fig. 1 and its inset), for several alpha.
grid:
  mode: batch
  rule: adaline
  reduction: sum
  init_norm: 0
  alpha: [0.8, 2, 5]
  weight_decay: [0.02, 0.05, 0.1, 0.2, 0.3, 0.45, 0.6, 1, 2]
  temperature: {start: 0, stop: 0.5, step: 0.02}
  N: 1000
  seed: {count: 24}
time: [{start: 0.02, stop: 200, num: 25, scale: log}, inf]
phase: gen_error
