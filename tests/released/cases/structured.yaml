# Momentum, spectra, clusters and data, in each engine that treats them in a way of its own.
grid: {rule: logistic, eta: 0.7, weight_decay: 0.3, seed: 3, tolerance: 0.05}
time: [0.25, 0.5]
cases:
  modes: {mode: online, N: 30, spectrum: power_law, modes: 3, spectrum_exponent: 1, teacher_exponent: 1.5, momentum_time: 0.2}
  clusters: {mode: online, N: 30, labels: clusters, separation: 1.5, class_fraction: 0.3, bias_rate: 1}
  fresh: {mode: batch, N: 30, step: 0.125, momentum: 0.5, momentum_kind: nesterov, spectrum: spectrum.csv}
  recycled: {mode: online, N: 30, alpha: 2, labels: clusters, momentum_time: 0.2}
  steps: {mode: batch, N: 30, alpha: 2, reduction: mean, step: 0.125, momentum: 0.5, momentum_kind: nesterov, spectrum: spectrum.csv}
  oscillators: {mode: batch, N: 30, rule: adaline, alpha: 2, reduction: mean, momentum_time: 0.2, temperature: 0.1, spectrum: spectrum.csv}
  data: {mode: batch, rule: adaline, alpha: 2, reduction: mean, bias_rate: 1, data: data.csv, label_column: class}
