# The cavity equations against simulation, for two cost functions that have no solution in closed form.
grid:
  mode: batch
  rule: [logistic, backprop]
  reduction: sum
  init_norm: 0
  alpha: 2
  weight_decay: 0.3
  temperature: 0.05
  input_noise: 0.5
  solver: dmft
  N: 1000  # quick: 300
  seed: {count: 16}
time: [0.5, 1, 2, 4]  # quick: [0.5, 1, 2]
