# Wong, Li & Tong, aspect 3: how long the weights must be averaged, as the slowest rate goes to 0.
grid:
  mode: batch
  rule: adaline
  reduction: sum
  init_norm: 0
  temperature: [0, 0.1]
  averaging_time: [0, {start: 0.01, stop: 1e7, num: 91, scale: log}]
cases:
  few_slow: {alpha: 0.5, weight_decay: 1e-4}
  few_slower: {alpha: 0.5, weight_decay: 1e-5}
  many_slow: {alpha: 1.02, weight_decay: 0}
  many_slower: {alpha: 1.005, weight_decay: 0}
time: inf
compute: theory
