# The boundaries of the other two errors.
grid: {mode: batch, alpha: 1.5, reduction: mean, init_norm: 0.3, input_noise: 0.5, label_noise: 0.05, rule: [adaline, hebb]}
time: 1
compute: theory
phase: [train_error, test_error]
