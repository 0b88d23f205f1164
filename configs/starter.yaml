# A first sweep: on-line learning by three rules, simulated at N = 1000 and solved at N = inf.
#   learndyn plan sweep.yaml    checks this file, and estimates the work
#   learndyn run sweep.yaml     leaves results/sweep.zarr and its plots

grid: # a list or a range is an axis; a single value is fixed
  mode: online # or batch, which at finite alpha also needs `reduction: mean` or `reduction: sum`
  rule: [hebb, perceptron, adatron] # `learndyn rules` lists them all
  eta: 1 # learning rate
  alpha: inf # examples per weight; inf is the complete training set
  weight_decay: 0 # a range: {start: 0.01, stop: 10, num: 31, scale: log}
  temperature: 0 # another: {start: 0, stop: 0.5, step: 0.05}
  N: 1000
  seed: {count: 8}

time: {start: 0, stop: 10, step: 0.5} # in a list, inf is the steady state

# compute: [simulation, theory]   # both by default
# phase: gen_error                # lambda_opt and lambda_ot; needs init_norm in the grid
# rules: my_rules.py              # your functions, marked with @learndyn.rule, .teacher or .schedule
# cases:                          # named settings that go together
#   clean: {label_noise: 0}
#   noisy: {label_noise: 0.1, eta: 0.5}
