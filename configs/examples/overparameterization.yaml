# K erf units learn from a noisy teacher with two. No student can beat the noise, whose loss is 0.045.
# With a fixed second layer, each further unit adds its own fluctuations, and the late loss rises with K.
# With a trained one, several units share each of the teacher's and average their fluctuations out, so it falls.
grid:
  network: committee
  hidden: [2, 3, 4, 6, 8]
  teacher_hidden: 2
  mode: online
  rule: adaline
  labels: linear
  teacher_noise: 0.3
  eta: 0.2
  init_norm: 0.5
  init_overlap: 0.5
  N: 2000
  seed: {count: 8}
cases:
  fixed: {head_rate: 0}
  trained: {head_rate: 1, init_head: 0.3}
time: {start: 1, stop: 1000, num: 13, scale: log}
