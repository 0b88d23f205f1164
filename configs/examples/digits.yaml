# Odd against even on handwritten digits: real learning curves, beside the theory of the data's Gaussian model.
# That theory is an approximation. First run digits.py, which writes the data and needs scikit-learn.
grid:
  data: digits.csv
  mode: batch
  rule: [adaline, logistic]
  reduction: mean
  alpha: [1, 3, 10]
  weight_decay: 0.01
  bias_rate: 1
  init_norm: 0.3
  step: 0.25
  momentum: 0.5
  seed: {count: 100}
time: [0.25, 0.5, 1, 1.5, 2.5, 4, 6, 9, 13, 18, 25, 35]
