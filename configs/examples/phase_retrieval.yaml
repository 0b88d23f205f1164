# On-line phase retrieval escapes from a small overlap with the teacher.
# The overlap first grows exponentially, so each factor of 3 in the start costs the same further time.
# A simulation follows the theory only while the start is well above 1/sqrt(N).
rules: phase_retrieval.py
grid:
  mode: online
  rule: quartic
  labels: intensity
  eta: 0.05
  init_overlap: [0.01, 0.03, 0.1, 0.3]
  N: 100000
  seed: {count: 8}
time: {start: 0, stop: 80, num: 41}
