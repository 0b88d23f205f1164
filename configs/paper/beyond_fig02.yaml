# The two routes of Mace & Coolen's section 5, generating functionals (dmft) and replicas, against simulation.
grid:
  alpha: 2
  solver: [dmft, replica]
  tolerance: 0.0007  # quick: 0.002
  N: 1000  # quick: 400
  seed: {count: 32}  # quick: {count: 16}
cases:
  online_perceptron: {mode: online, rule: perceptron}
  online_adatron: {mode: online, rule: adatron}
  batch_adatron: {mode: batch, rule: adatron, reduction: mean}
time: {start: 0, stop: 10, step: 0.25}
