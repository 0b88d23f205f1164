# lambda_opt and lambda_ot of four convex rules at T = 0, against the size of the training set.
rules: my_rules.py
grid:
  mode: batch
  rule: [adaline, logistic, adatron, pseudo_huber]
  margin: 1 # of adatron
  reduction: sum
  init_norm: 0
  label_noise: [0, 0.1]
  alpha: [0.5, 0.8, 1.2, 1.5, 2, 2.5, 3.5, 5, 8]
  weight_decay: 0.3 # of the group `theory` alone; the boundaries vary it
time: inf
compute: theory
phase: gen_error
