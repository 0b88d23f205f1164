# The exact two-time theory and the three replica closures, against simulation, on a restricted set.
grid:
  mode: online
  rule: perceptron
  alpha: [1, 2]
  solver: [dmft, replica, replica_large_alpha, replica_gaussian]
  N: 2000
  inputs: binary
  seed: {count: 16}
time: {start: 0, stop: 10, step: 1}
