# Mace & Coolen, Fig. 12: the three fastest on-line rules, at late times. The paper has no simulations of them.
grid:
  mode: online
  init_error: [0.5, 0.01]
  N: 1000  # quick: 250
  seed: {count: 16}  # quick: {count: 4}
cases:
  normalizing: {rule: perceptron, schedule: normalizing}
  optimal_rate: {rule: perceptron, schedule: optimal}
  optimal_rule: {rule: optimal, constraint: normalize}
time: {start: 1, stop: 1000, num: 61, scale: log}
