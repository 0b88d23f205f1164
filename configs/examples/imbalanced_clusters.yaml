# Logistic regression on two clusters, one of which is rare. Without a bias, the student does no better than on equal
# clusters, and at class_fraction 0.05 it loses to one that always names the common class. With a bias it beats that one.
grid:
  mode: batch
  rule: logistic
  reduction: mean
  labels: clusters
  separation: 1.5
  class_fraction: [0.05, 0.2, 0.5]
  bias_rate: [0, 1]
  alpha: 4
  weight_decay: 0.05
  step: 0.25
  N: 500
  seed: {count: 16}
time: [0.25, 0.5, 1, 1.5, 2, 3, 4, 6, 8, 12, 16, 22, 30]
