# Wong, Li & Tong, aspect 2 at T = 0: the boundaries of the training error and of the test error.
grid:
  mode: batch
  rule: adaline
  reduction: sum
  init_norm: 0
  labels: [sign, random]
  alpha: [0.5, 0.9, 1.5, 3, 10]
  input_noise: [0, 0.1, 0.2, 0.5, 1, 2]
time: inf
compute: theory
phase: [train_error, test_error]
