# Mace & Coolen, section 4.3: one step of on-line learning, whose second moments are the diffusion terms.
grid:
  mode: online
  rule: [hebb, perceptron]
  init_error: 0.25
  N: 1000
  seed: {count: 20000}  # quick: {count: 1000}
time: [0, 0.001]
compute: simulation
