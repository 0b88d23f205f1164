# rule × eta × alpha × lambda × T × seed in both modes, with an exact theory beside every simulation.
grid:
  mode: [online, batch]
  rule: [hebb, perceptron, adatron, adaline, logistic]
  reduction: mean
  step: 0.1 # of gradient descent, in batch mode
  batch_ratio: 10 # at alpha = inf, gives the theory the noise of the simulation's 10 N examples a step
  eta: [0.5, 1]
  alpha: [1, 2, inf]
  weight_decay: [0, 0.1]
  temperature: [0, 0.05]
  N: 500
  seed: {count: 8}
  tolerance: 0.002
time: [0.5, 1, 2, 3, 4, 5]
