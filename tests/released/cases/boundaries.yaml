grid: {mode: batch, reduction: sum, rule: [adaline, hebb], alpha: 2, init_norm: 0, temperature: 0.1, N: 40, seed: [1, 2]}
time: [1, inf]
phase: gen_error
