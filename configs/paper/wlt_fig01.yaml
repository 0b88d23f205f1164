# Wong, Li & Tong, Fig. 1: overtraining of batch Adaline. The paper leaves out the weight decays and N.
grid:
  mode: batch
  rule: adaline
  reduction: sum
  init_norm: 0
  alpha: 0.8
  weight_decay: [0, 0.1, 0.25, 0.570796326795, 2]  # the fourth is pi/2 - 1
  N: 1000  # quick: 250
  seed: {count: 48}  # quick: {count: 24}
time: [{start: 0.02, stop: 200, num: 81, scale: log}, inf]
