# Wong, Li & Tong, aspect 3: relaxation rates, read off the late decay of the simulated Green's function.
grid:
  mode: batch
  rule: adaline
  reduction: sum
  init_norm: 0
  weight_decay: 1
  N: 1000  # quick: 250
  seed: {count: 16}
cases:
  slowest: {alpha: 2}
  fastest: {alpha: 2, step: 0.28}  # so long a step that the fastest mode, which alternates, is the last to die
  unconstrained: {alpha: 0.5}
time: [0, 280, 560]
outputs: [two_time]
compute: simulation
