# Mace & Coolen, Fig. 3: back-propagation in a two-layer network, on two tasks. The learning rates are ours.
grid:
  mode: online
  network: two_layer
  rule: backprop
  hidden: 10
  N: 15
  inputs: binary
  labels: [sign, parity]
  eta: [0.1, 0.01, 0.001]
  seed: {count: 4}  # quick: {count: 2}
time: {start: 0, stop: 30, step: 0.3}  # quick: {start: 0, stop: 30, step: 1.5}
compute: simulation
