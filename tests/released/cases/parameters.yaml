# Every choice and every parameter, several to a case.
rules: rules.py
grid: {eta: 0.7, weight_decay: 0.15, N: 30, seed: 3, noise_seed: 5, tolerance: 0.05}
time: [0.25, 0.5]
cases:
  bias: {mode: online, rule: perceptron, margin: 0.3, teacher_bias: 0.4, bias_rate: 0.5, init_bias: -0.2, label_noise: 0.1, input_noise: 0.3}
  linear: {mode: online, rule: adaline, labels: linear, schedule: inverse_time, schedule_offset: 6, init_norm: 0.7, init_error: 0.3}
  random: {mode: online, rule: hebb, labels: random, temperature: 0.1, constraint: normalize}
  parity: {mode: online, rule: backprop, labels: parity, inputs: binary, network: two_layer, hidden: 3, eta: 0.1, N: 5}
  sphere: {mode: online, rule: adatron, constraint: decay, init_error: 0.3, averaging_time: 0.2}
  normalizing: {mode: online, rule: perceptron, schedule: normalizing, init_error: 0.3}
  optimal: {mode: online, rule: optimal, init_error: 0.3}
  own: {mode: online, rule: near_boundary, width: 0.5, solver: ode}
  sampled: {mode: batch, rule: logistic, step: 0.125, batch_size: 60, batch_ratio: 2, teacher_bias: 0.3, bias_rate: 1, averaging_time: 0.2}
  fresh_sphere: {mode: batch, rule: hebb, constraint: normalize, label_noise: 0.2, schedule: inverse_time, schedule_offset: 6}
  modes: {mode: batch, rule: adaline, alpha: 1.5, reduction: mean, temperature: 0.1, teacher_bias: 0.4, bias_rate: 0.5, init_bias: 0.2,
          label_noise: 0.1, input_noise: 0.3, averaging_time: 0.2, solver: spectral}
  mode_steps: {mode: batch, rule: adaline, alpha: 0.6, reduction: sum, step: 0.125, labels: linear, init_error: 0.2, inputs: binary}
  hebb: {mode: online, rule: hebb, alpha: 1.5, temperature: 0.1, teacher_bias: 0.4, bias_rate: 0.5, init_bias: 0.2, label_noise: 0.1,
         input_noise: 0.3, solver: hebb_exact}
  flow: {mode: batch, rule: logistic, alpha: 1.5, reduction: sum, flow_tolerance: 1e-3, constraint: decay, label_noise: 0.1, input_noise: 0.3}
  mini_batch: {mode: batch, rule: adatron, margin: 1, alpha: 2, reduction: mean, step: 0.125, batch_fraction: 0.5, teacher_bias: 0.3,
               bias_rate: 0.5, init_bias: 0.1, averaging_time: 0.2, schedule: inverse_time, schedule_offset: 6, solver: dmft}
  single: {mode: batch, rule: hebb, alpha: 2, reduction: mean, step: 0.125, precision: float32, labels: random, inputs: binary}
  own_on_a_set: {mode: batch, rule: saturating, alpha: 2, reduction: mean, step: 0.125, labels: linear, constraint: normalize}
