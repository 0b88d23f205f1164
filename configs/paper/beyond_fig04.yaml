# The two boundaries of four convex rules at T = 0.
rules: beyond_rules.py
grid:
  mode: batch
  rule: [adaline, logistic, adatron, pseudo_huber]
  margin: 1
  reduction: sum
  init_norm: 0
  weight_decay: 0.3  # of the group `theory` alone; the boundaries vary it
  label_noise: [0, 0.1]  # quick: [0.1]
  alpha: [0.5, 0.8, 1.2, 1.5, 2, 2.5, 3.5, 5, 8]  # quick: [0.8, 2]
time: inf
compute: theory
phase: gen_error
