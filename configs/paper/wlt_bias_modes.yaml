# Wong, Li & Tong, aspect 4: the relaxation of the bias on both sides of lambda = sqrt(alpha) - 1, which is 1 here.
grid:
  mode: batch
  rule: adaline
  reduction: sum
  init_norm: 0
  alpha: 4
  weight_decay: [0.2, 0.5, 2, 4]
  teacher_bias: 1
  bias_rate: [1, 1.5, 2]
time: [{start: 0.1, stop: 25, step: 0.1}, inf]
compute: theory
