# The spread between runs of on-line learning, against the Fokker-Planck equation of Mace & Coolen's section 4.
grid:
  mode: online
  rule: [hebb, perceptron, adatron]
  N: [100, 1000, 10000]  # quick: [100, 400, 1600]
  seed: {count: 2000}  # quick: {count: 400}
time: [0, 0.02, 0.05, 0.1, 0.15, {start: 0.25, stop: 10, step: 0.25}]
