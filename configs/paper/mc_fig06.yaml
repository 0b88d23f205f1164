# Mace & Coolen, Fig. 6: the flow of the on-line perceptron rule in the (E, J) plane. The starts are ours.
grid:
  mode: online
  rule: perceptron
  init_error: [0.002, 0.5]
  init_norm: [0.05, 0.25, 0.5, 1, 1.5, 2, 2.5, 3, 3.5, 4, 4.5]  # quick: [0.05, 1, 2, 3.5]
time: [0, {start: 1.0e-4, stop: 10000, num: 201, scale: log}]
compute: theory
