# Committee machines: every engine, parameter and activation.
rules: committee.py
grid:
  {network: committee, rule: adaline, labels: linear, hidden: 2, init_norm: 0.5, init_overlap: 0.5, weight_decay: 0.5,
   eta: 0.5, N: 30, tolerance: 0.05}
time: [0.5, 1]
outputs: [overlaps]
cases:
  online: {mode: online, hidden: 3, teacher_hidden: 2, init_head: 0.7, teacher_head: 0.8, head_rate: 0.5, temperature: 0.1}
  relu: {mode: online, activation: relu, teacher_activation: tanh}
  tanh: {mode: online, activation: tanh, teacher_activation: relu, labels: sign}
  square: {mode: online, activation: square, teacher_activation: linear, eta: 0.05}
  linear: {mode: online, activation: linear, teacher_activation: erf}
  own: {mode: online, activation: leaky, leak: 0.3, labels: product}
  recycled: {mode: online, alpha: 2, teacher_activation: square}
  fresh: {mode: batch, step: 0.25, teacher_hidden: 2}
  batch: {mode: batch, step: 0.25, teacher_hidden: 2, alpha: 2, reduction: mean, head_rate: 0.5}
