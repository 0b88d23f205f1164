# Mace & Coolen, Fig. 10: the late decay of three on-line rules.
grid:
  mode: online
  rule: [hebb, perceptron, adatron]
  inputs: binary
  N: 1000  # quick: 250
  seed: {count: 16}  # quick: {count: 8}
time: {start: 0.1, stop: 1000, num: 65, scale: log}
