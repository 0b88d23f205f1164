# convex_phase: a smooth rule, whose numbers no rounding error can move.
grid: {mode: batch, rule: logistic, alpha: 2, reduction: mean, label_noise: 0.2, temperature: 0.02, weight_decay: 1}
time: inf
compute: theory
phase: {error: gen_error, find: lambda_opt}
