# Ten steps of heavy-ball descent on a noisy linear teacher, each too long to be stable without momentum.
# Too little momentum overshoots, and too much lags. The best value falls with alpha, as the curvatures draw together.
grid:
  mode: batch
  rule: adaline
  reduction: mean
  labels: linear
  teacher_noise: 0.2
  init_norm: 0
  step: 2
  alpha: [0.5, 1, 2, 4, 8, 16]
  momentum: [0.75, 0.8, 0.85, 0.9]
  N: 400
  seed: {count: 16}
time: {start: 0, stop: 20, step: 2}
search:
  best_momentum: {minimize: loss, over: momentum, at: 20, within: [0, 0.99]}
