# Wong, Li & Tong, aspect 1 at T = 0: learning curves and their boundaries, over a wide range of alpha.
grid:
  mode: batch
  rule: adaline
  reduction: sum
  init_norm: 0
  alpha: [0.1, 0.5, 0.8, 1, 2, 5, 20]
  weight_decay: [0.01, 0.1, 0.2, 0.3, 0.4, 0.570796326795, 0.7, 1, 3]  # the sixth is pi/2 - 1
time: [{start: 0.01, stop: 1000, num: 401, scale: log}, inf]
compute: theory
phase: gen_error
