# Gradient descent for three ReLU units, on a finite set of noisy examples from a teacher with two.
# The training loss falls fastest where the examples are fewest, and there the loss on fresh examples stays highest.
grid:
  network: committee
  hidden: 3
  teacher_hidden: 2
  activation: relu
  mode: batch
  reduction: mean
  step: 0.25
  alpha: [2, 4, 8]
  rule: adaline
  labels: linear
  teacher_noise: 0.5
  head_rate: 0.5
  init_norm: 0.5
  init_overlap: 0.5
  N: 1000
  seed: {count: 12}
time: {start: 0, stop: 15, num: 16}
