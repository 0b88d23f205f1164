# At least one point for every engine.
grid: {eta: 0.8, temperature: 0.05, init_norm: 0.5, weight_decay: 0.2, N: 40, seed: [1, 2], tolerance: 0.02}
time: [0.5, 1]
cases:
  chain: {mode: online, rule: perceptron}
  scheduled: {mode: online, rule: perceptron, schedule: optimal, init_error: 0.3}
  weights: {mode: online, rule: logistic, alpha: 2, inputs: binary}
  two_layer: {mode: online, rule: backprop, network: two_layer, init_norm: 1, temperature: 0, eta: 0.1, N: 8, inputs: binary}
  eigenmodes: {mode: batch, rule: adaline, alpha: 0.7, reduction: sum}
  descent: {mode: batch, rule: hebb, alpha: 2, reduction: mean}
  fresh_batch: {mode: batch, rule: adatron, step: 0.25}
  replica: {mode: online, rule: adatron, alpha: 2, solver: replica}
  replica_large_alpha: {mode: online, rule: adatron, alpha: 2, solver: replica_large_alpha}
  replica_gaussian: {mode: online, rule: adatron, alpha: 2, solver: replica_gaussian}
