# Mace & Coolen, Fig. 7: the flow of on-line AdaTron in the (E, J) plane, at eta = 1. The starts are ours.
grid:
  mode: online
  rule: adatron
  init_error: 0.5
  init_norm: {start: 0.5, stop: 8, step: 0.5}  # quick: {start: 1, stop: 8, step: 1}
time: [0, {start: 0.01, stop: 1000, num: 101, scale: log}]
compute: theory
