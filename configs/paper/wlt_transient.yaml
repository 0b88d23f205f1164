# Wong, Li & Tong, aspect 3: the transient and the late relaxation at alpha < 1, as the weight decay goes to 0.
grid:
  mode: batch
  rule: adaline
  reduction: sum
  init_norm: 1  # from J = 0 at T = 0 the slow modes are never excited
  alpha: 0.5
  weight_decay: [1e-4, 1e-5]
time: [{start: 0.01, stop: 1e7, num: 181, scale: log}, inf]
compute: theory
