# On-line regression with a noisy teacher: a cosine schedule with warm-up, against a constant rate.
# A constant rate stalls at a loss that grows with eta. The schedule ends near the noise, sigma^2/2 = 0.125.
rules: cosine_schedule.py
grid:
  mode: online
  rule: adaline
  labels: linear
  teacher_noise: 0.5
  schedule: [constant, cosine]
  eta: [0.5, 1.2]
  N: 2000
  seed: {count: 16}
time: {start: 0, stop: 30, num: 31}
