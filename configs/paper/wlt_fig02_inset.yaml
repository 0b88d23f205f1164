# Wong, Li & Tong, inset of Fig. 2 (T = 0.3): the boundaries of the test error against the input noise.
grid:
  mode: batch
  rule: adaline
  reduction: sum
  init_norm: 0
  alpha: 3
  temperature: [0, 0.03, 0.1, 0.3]
  input_noise: {start: 0, stop: 1, step: 0.01}  # quick: {start: 0, stop: 1, step: 0.05}
time: inf
compute: theory
phase: test_error
