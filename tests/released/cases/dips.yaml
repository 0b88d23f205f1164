grid: {mode: batch, reduction: sum, rule: adaline, alpha: 0.5, init_norm: 0, step: 0.25, solver: [auto, dmft]}
time: inf
compute: theory
phase: {error: gen_error, find: lambda_dip, dip_depth: 0.003}
