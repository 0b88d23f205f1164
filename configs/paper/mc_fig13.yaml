# Mace & Coolen, Fig. 13: on-line Hebbian learning from restricted training sets, here with its exact theory.
grid:
  mode: online
  rule: hebb
  alpha: [0.5, 1, 2]
  inputs: binary
  N: 10000  # quick: 1000
  seed: {count: 16}
time: [{start: 0, stop: 1.75, step: 0.25}, {start: 2, stop: 4.5, step: 0.5}, {start: 5, stop: 20, step: 1}]
