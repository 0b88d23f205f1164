# Mace & Coolen, section 3.2: the two ways to hold |J| at 1, eq. 36 (decay) and eq. 38 (normalize).
grid:
  mode: online
  rule: [hebb, perceptron, adatron]
  constraint: [decay, normalize]
  inputs: binary
  N: [500, 2000]
  seed: {count: 32}  # quick: {count: 16}
time: [0.5, 1, 2, 5]
