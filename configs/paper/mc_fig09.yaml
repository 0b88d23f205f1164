# Mace & Coolen, Fig. 9: three on-line rules from an almost perfect student.
grid:
  mode: online
  rule: [hebb, perceptron, adatron]
  init_error: 0.025
  inputs: binary
  N: 1000
  seed: {count: 32}  # quick: {count: 16}
time: [0, 0.002, 0.005, {start: 0.01, stop: 0.09, step: 0.01}, {start: 0.1, stop: 10, step: 0.1}]
