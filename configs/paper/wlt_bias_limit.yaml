# Wong, Li & Tong, aspect 4: the bias that Adaline ends with.
grid:
  mode: batch
  rule: adaline
  reduction: sum
  init_norm: 0
  alpha: [0.8, 2]
  weight_decay: 0.4
  teacher_bias: [-1, 0.25, 0.5, 1, 1.5]
  bias_rate: 1
  N: 1000  # quick: 250
  seed: {count: 16}
time: inf
compute: simulation
