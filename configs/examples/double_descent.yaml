# Double descent in linear regression with a noisy teacher.
# Against alpha, the late loss falls, peaks at alpha = 1 where the noise can just be fitted, and falls again.
# Against time, the loss at alpha = 0.8 falls as the teacher is learnt, rises as the noise is fitted,
# and falls again as the weak decay removes what is left of the start.
grid:
  mode: batch
  rule: adaline
  reduction: sum
  labels: linear
  teacher_noise: 0.6
  weight_decay: 0.002
  init_norm: 1.5
  alpha: [0.05, 0.2, 0.35, 0.5, 0.65, 0.8, 0.87, 0.94, 1, 1.1, 1.25, 1.5, 1.75, 2, 2.5, 3]
  N: 400
  seed: {count: 16}
time: [{start: 0.01, stop: 10000, num: 25, scale: log}, inf]
