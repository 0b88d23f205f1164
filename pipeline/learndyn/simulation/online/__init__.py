"""On-line learning in a perceptron: one example per step, N steps per unit of time (Mace & Coolen 1998, section 2)."""

from learndyn.simulation.online.chain import Chain
from learndyn.simulation.online.weights import Weights

ENGINES = (Chain(), Weights())
