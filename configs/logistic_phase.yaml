# Learning curves and phase boundaries of the logistic rule. At T > 0, lambda_ot comes as a bound and an estimate.
grid:
  mode: batch
  rule: logistic
  reduction: sum
  init_norm: 0
  alpha: [1, 2, 3]
  label_noise: 0.1
  weight_decay: [0.05, 1] # for the learning curves; the boundaries choose their own
  temperature: [0, 0.05, 0.1, 0.2]
time: [{start: 0.5, stop: 12, num: 12, scale: log}, inf]
compute: theory
phase: gen_error
