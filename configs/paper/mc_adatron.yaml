# Mace & Coolen, section 2.4: on-line AdaTron on both sides of eta = 3/2, 2 and 3.
grid:
  mode: online
  rule: adatron
  eta: [1, 1.5, 2, 2.5, 3.25]
  inputs: binary
  N: 1000
  seed: {count: 32}  # quick: {count: 24}
time: [0, 1, 3, 10, 30, 100, 200]
