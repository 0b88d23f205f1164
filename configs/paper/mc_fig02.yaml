# Mace & Coolen, Fig. 2: single runs of the perceptron rule at four sizes. The sizes and the start are ours.
grid:
  mode: online
  rule: perceptron
  inputs: binary
  N: [10, 100, 1000, 10000]  # quick: [10, 100, 400, 1600]
  seed: {count: 100}  # quick: {count: 40}
time: {start: 0, stop: 10, step: 0.1}
