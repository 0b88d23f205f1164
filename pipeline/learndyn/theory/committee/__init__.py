"""The theory of committee machines on fresh examples."""

from learndyn.theory.committee.engine import CommitteeOde

ENGINES = (CommitteeOde(),)
