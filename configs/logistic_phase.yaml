# The phase diagram of a rule that has no closed form. lambda_ot comes as a lower bound only.
grid:
  mode: batch
  rule: logistic
  reduction: sum
  init_norm: 0
  alpha: [1, 2, 4]
  label_noise: 0.1
  weight_decay: [0.05, 0.2, 1]
  temperature: [0, 0.05, 0.1, 0.2]
time: [0.5, 1, 2, 4, 8, 16, inf]
compute: theory
phase: gen_error
