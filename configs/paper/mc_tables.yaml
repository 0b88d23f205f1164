# Mace & Coolen, Tables 1 and 2: every row, solved from the general flow equations, which know no closed form.
# No setting is 1 or 1/2, so that each has to enter a formula in the right place.
grid:
  init_norm: 1.7
  init_error: 0.4
cases:
  hebb: {mode: online, rule: hebb, eta: 0.7}
  perceptron: {mode: online, rule: perceptron, eta: 0.7}
  adatron: {mode: online, rule: adatron, eta: 0.7}
  adatron_best: {mode: online, rule: adatron, eta: 1.5}
  perceptron_normalized: {mode: online, rule: perceptron, schedule: normalizing}
  adatron_normalized: {mode: online, rule: adatron, schedule: normalizing}
  hebb_optimal: {mode: online, rule: hebb, schedule: optimal}
  perceptron_optimal: {mode: online, rule: perceptron, schedule: optimal}
  adatron_optimal: {mode: online, rule: adatron, schedule: optimal}
  optimal_rule: {mode: online, rule: optimal}
  hebb_batch: {mode: batch, rule: hebb, eta: 0.7}
  perceptron_batch: {mode: batch, rule: perceptron, eta: 0.7}
  adatron_batch: {mode: batch, rule: adatron, eta: 0.7}
time: [0, 0.1, 0.3, 1, 3, 10, 30, 60, 100, 1.0e+11, 1.0e+12]
compute: theory
