# The cavity equations (Wong, Li & Tong, eqs. 5-9), solved by sampling, beside the solutions in closed form.
grid:
  mode: batch
  reduction: sum
  init_norm: 0
  alpha: 2
  weight_decay: 0.3
  temperature: 0.1
cases:
  hebb_cavity: {rule: hebb, solver: dmft}
  hebb_closed: {rule: hebb, solver: hebb_exact}
  adaline_cavity: {rule: adaline, solver: dmft}
  adaline_closed: {rule: adaline, solver: spectral}
time: [0.5, 1, 1.5, 2]
outputs: [two_time]
compute: theory
