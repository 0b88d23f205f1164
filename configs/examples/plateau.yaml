# Two erf units learn from a teacher with two. They first reach a plateau, on which both resemble both teachers.
# The start's small preference grows exponentially, so each factor of 3 in it shortens the plateau by the same time.
grid:
  network: committee
  hidden: 2
  teacher_hidden: 2
  mode: online
  rule: adaline
  labels: linear
  init_norm: 0.5
  init_overlap: [0.01, 0.03, 0.1, 0.3]
  N: 100000
  seed: {count: 6}
time: {start: 0, stop: 120, num: 31}
search:
  escape: {threshold: "specialization > 0.5", over: time, within: [0, 500]}
