"""Dynamical mean-field theory of learning from a fixed training set, for any rule."""

from learndyn.theory.dmft.committee.engine import CommitteeDmft
from learndyn.theory.dmft.engine import Dmft

ENGINES = (Dmft(), CommitteeDmft())
