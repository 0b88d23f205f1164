# The steady state of every engine.
grid: {eta: 0.7, weight_decay: 1, N: 30, tolerance: 0.05}
time: inf
cases:
  fresh: {mode: online, rule: perceptron, temperature: 0.05}
  hebb: {mode: online, rule: hebb, alpha: 1.5}
  two_layer: {mode: online, rule: backprop, network: two_layer, hidden: 2, eta: 0.1, weight_decay: 0.05, N: 8}
  fresh_batch: {mode: batch, rule: hebb, step: 0.25}
  adaline: {mode: batch, rule: adaline, alpha: 1.5, reduction: sum, temperature: 0.05}
  logistic: {mode: batch, rule: logistic, alpha: 1.5, reduction: mean}
  replica: {mode: batch, rule: hebb, alpha: 2, reduction: mean, solver: replica}
  replica_large_alpha: {mode: batch, rule: hebb, alpha: 2, reduction: mean, solver: replica_large_alpha}
  replica_gaussian: {mode: batch, rule: hebb, alpha: 2, reduction: mean, solver: replica_gaussian}
