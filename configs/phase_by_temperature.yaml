# lambda_opt and lambda_ot of three rules against temperature.
# At T > 0, logistic and AdaTron get a lower bound on lambda_ot and an estimate of it.
grid:
  mode: batch
  rule: [adaline, logistic, adatron]
  margin: 1 # of adatron
  reduction: sum
  init_norm: 0
  label_noise: 0.1
  alpha: 3
  temperature: [0, 0.025, 0.05, 0.1, 0.15, 0.2, 0.25]
  weight_decay: 0.3 # of the group `theory` alone; the boundaries vary it
time: inf
compute: theory
phase: gen_error
