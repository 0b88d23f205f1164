grid: {mode: batch, reduction: sum, rule: adaline, alpha: 2, weight_decay: 0.1, init_norm: 0}
search:
  decay: {minimize: gen_error, over: weight_decay, at: inf, within: [0, 10]}
  largest_step: {threshold: status = diverged, over: step, at: inf, within: [0.01, 10]}
  learnt: {threshold: overlap > 0.8, over: time, within: [0.01, 100]}
