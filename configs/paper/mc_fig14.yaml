# Mace & Coolen, Fig. 14: batch against on-line learning from a complete training set. The start is ours.
grid:
  mode: [online, batch]
  rule: [hebb, perceptron, adatron]
  N: 1000  # quick: 250
  seed: {count: 8}
time: {start: 0, stop: 10, step: 0.125}
