# Wong, Li & Tong, Fig. 3: the bias learns more slowly than the weights. The paper leaves out the teacher's bias and N.
grid:
  mode: batch
  rule: adaline
  reduction: sum
  init_norm: 0
  alpha: 0.8
  weight_decay: 0.4
  teacher_bias: 1
  bias_rate: 1
  N: 1000  # quick: 250
  seed: {count: 32}  # quick: {count: 24}
time: [{start: 0, stop: 20, step: 0.125}, 50, 70, inf]
