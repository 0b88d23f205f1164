# Mace & Coolen, Fig. 11: the three fastest on-line rules, at early times. The paper has no simulations of them.
grid:
  mode: online
  N: 1000
  seed: {count: 32}  # quick: {count: 16}
cases:
  normalizing: {rule: perceptron, schedule: normalizing}
  optimal_rate: {rule: perceptron, schedule: optimal}
  optimal_rule: {rule: optimal, constraint: normalize}
time: [0, 0.002, 0.005, 0.01, 0.02, 0.05, {start: 0.1, stop: 20, step: 0.1}]
