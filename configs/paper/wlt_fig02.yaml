# Wong, Li & Tong, Fig. 2: averaging the weights over the last tau removes the heat. The paper leaves out T and N.
grid:
  mode: batch
  rule: adaline
  reduction: sum
  init_norm: 0
  labels: random
  alpha: 0.1
  weight_decay: 5
  temperature: [0, 0.2, 0.5, 1]
  averaging_time: {start: 0.01, stop: 100, num: 33, scale: log}  # quick: {start: 0.01, stop: 100, num: 17, scale: log}
  N: 1000  # quick: 400
  seed: {count: 24}  # quick: {count: 16}
  noise_seed: {count: 6}  # quick: {count: 2}
time: inf
