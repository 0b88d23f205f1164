# Mace & Coolen, Fig. 8: three on-line rules from random guessing. The figure shows the binary inputs.
grid:
  mode: online
  rule: [hebb, perceptron, adatron]
  inputs: [binary, gaussian]
  N: 1000
  seed: {count: 32}  # quick: {count: 16}
time: {start: 0, stop: 10, step: 0.1}
