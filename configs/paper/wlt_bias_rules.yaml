# Wong, Li & Tong, aspect 4: whether the student learns the teacher's bias, given all examples.
grid:
  mode: batch
  rule: [adaline, backprop]
  init_norm: 0
  teacher_bias: 1
  bias_rate: 1
time: 1e6
compute: theory
