"""The values of `network`."""

from learndyn.model.components import Component

PERCEPTRON = Component("perceptron")
TWO_LAYER = Component("two_layer")
COMMITTEE = Component("committee")

STUDENTS = {student.name: student for student in (PERCEPTRON, TWO_LAYER, COMMITTEE)}
MOST_UNITS = 256  # of a committee machine, and of its teacher
