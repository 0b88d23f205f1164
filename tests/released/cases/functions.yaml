# Teachers, schedules and losses of the user's, teacher_noise and the starts, with each engine that takes them.
rules: functions.py
grid: {rule: adaline, labels: linear, teacher_noise: 0.5, weight_decay: 0.3, N: 40, tolerance: 0.02}
time: [0.5, 1]
cases:
  online: {mode: online, init_overlap: 0.3}
  online_own: {mode: online, rule: huber, labels: rectified, schedule: falling, clip: 0.7, leak: 0.2, rate: 2}
  online_sign: {mode: online, rule: perceptron, labels: sign, start: random}
  recycled: {mode: online, alpha: 2, rule: hebb, labels: rectified}
  fresh: {mode: batch, rule: huber, labels: rectified, schedule: falling, step: 0.25}
  ridge: {mode: batch, alpha: 2, reduction: sum, labels: rectified}
  batch_own: {mode: batch, alpha: 2, reduction: sum, rule: huber, labels: rectified, schedule: falling, step: 0.25}
