# Wong, Li & Tong, aspect 3: a hot perceptron averaged over a very long time, beside a cold one on the same data.
grid:
  mode: batch
  rule: adaline
  reduction: sum
  init_norm: 0
  alpha: [0.5, 2]
  weight_decay: 0.3
  temperature: [0, 0.5]
  averaging_time: [0, 1e14]
  N: 1000  # quick: 200
  seed: {count: 3}
time: inf
