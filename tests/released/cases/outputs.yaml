# Both further outputs, from every exact engine that has them.
grid: {eta: 0.7, weight_decay: 0.15, temperature: 0.05, N: 30, tolerance: 0.05}
time: [0.25, 0.5]
outputs: [fields, two_time]
field_bins: 2
field_range: 2
cases:
  fresh: {mode: online, rule: perceptron}
  fresh_batch: {mode: batch, rule: hebb, step: 0.125}
  adaline: {mode: batch, rule: adaline, alpha: 1.5, reduction: mean}
  hebb: {mode: batch, rule: hebb, alpha: 1.5, reduction: mean}
  logistic: {mode: batch, rule: logistic, alpha: 1.5, reduction: mean, step: 0.125}
