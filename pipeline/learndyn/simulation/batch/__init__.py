"""Simulators of batch learning."""

from learndyn.simulation.batch.eigenmodes import Eigenmodes
from learndyn.simulation.batch.fixed_set import Descent
from learndyn.simulation.batch.fresh_batch import FreshBatch

ENGINES = (Eigenmodes(), Descent(), FreshBatch())
