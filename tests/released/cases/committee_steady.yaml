# The engines of committee machines, with their steady states. Heat keeps the units apart: between coinciding ones,
# rounding chooses the axes along which a simulation draws its noise.
grid:
  {network: committee, rule: adaline, labels: linear, hidden: 2, init_overlap: 0.5, weight_decay: 0.5, temperature: 0.05,
   N: 30, tolerance: 0.05}
time: [0.5, inf]
cases:
  online: {mode: online, solver: committee_ode}
  recycled: {mode: online, alpha: 2, solver: committee_dmft}
  fresh: {mode: batch, step: 0.25}
  batch: {mode: batch, step: 0.25, alpha: 2, reduction: mean}
