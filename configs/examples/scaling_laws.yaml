# Linear regression on a million modes, whose variances fall as i^-a, and the teacher's powers as i^-b.
# Against time, the loss falls as t^(-(b - 1)/a), until the training set has no more to teach.
# Against alpha, the loss at which it ends falls as alpha^(-(b - 1)).
# A simulation needs many copies of each mode, so this study is theory alone.
grid:
  mode: batch
  rule: adaline
  reduction: mean
  labels: linear
  spectrum: power_law
  modes: 1000000
  spectrum_exponent: 1.5
  teacher_exponent: 1.75
  init_norm: 0
  alpha: [1e-5, 4e-5, 1.6e-4, 6.4e-4, 2.56e-3, 1.024e-2]
time: [{start: 1e-6, stop: 100, num: 25, scale: log}, inf]
compute: theory
