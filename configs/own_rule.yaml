# Two rules from my_rules.py beside a built-in one. Their keyword `width` is an axis like any other.
rules: my_rules.py
grid:
  mode: online
  rule: [hinge, near_boundary, perceptron]
  width: [0.25, 1]
  N: 1000
  seed: {count: 16}
time: {start: 0.1, stop: 100, num: 16, scale: log}
