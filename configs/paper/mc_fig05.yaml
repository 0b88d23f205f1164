# Mace & Coolen, Fig. 5: the flow of the on-line Hebbian rule in the (E, J) plane. The starts are ours.
grid:
  mode: online
  rule: hebb
  init_error: [0.002, 0.5]
  init_norm: [0.05, 0.25, 0.5, 1, 1.5, 2, 2.5, 3, 3.5, 4, 4.5]  # quick: [0.05, 1, 2, 3.5]
time: [0, {start: 1.0e-5, stop: 10, num: 121, scale: log}]
compute: theory
