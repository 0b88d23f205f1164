"""The values of `network`."""

from learndyn.model.components import Component

PERCEPTRON = Component("perceptron")
TWO_LAYER = Component("two_layer")

STUDENTS = {student.name: student for student in (PERCEPTRON, TWO_LAYER)}
