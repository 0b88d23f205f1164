"""Simulators of committee machines. `model.committee` has their equations."""

from learndyn.simulation.committee.batch import CommitteeDescent, CommitteeFreshBatch
from learndyn.simulation.committee.chain import CommitteeChain
from learndyn.simulation.committee.weights import CommitteeWeights

ENGINES = (CommitteeChain(), CommitteeWeights(), CommitteeDescent(), CommitteeFreshBatch())
