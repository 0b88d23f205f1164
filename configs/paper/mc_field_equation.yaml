# Mace & Coolen, eq. 111 as printed, for the Hebbian rule in the setting of mc_restricted.yaml.
# Its on-line form is the batch one plus a diffusion eta^2/2, which is what heat adds at T = eta^2/2.
grid:
  mode: batch
  reduction: mean
  rule: hebb
  alpha: 1
  solver: replica
cases:
  online: {temperature: 0.5}
  batch: {temperature: 0}
time: [0.5, 1, 2]
compute: theory
