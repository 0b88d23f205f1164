# Mace & Coolen, sections 4.3 and 5: Hebbian learning from restricted training sets, on-line and in batch.
grid:
  rule: hebb
  alpha: 1
  inputs: binary
  N: [100, 300, 900]  # quick: [50, 150, 450]
  seed: {count: 100}  # quick: {count: 40}
cases:
  online: {mode: online}
  batch: {mode: batch, reduction: mean}
time: [0.5, 1, 2]
compute: simulation
