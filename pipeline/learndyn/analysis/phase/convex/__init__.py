"""The phase boundaries of any convex rule in batch gradient flow. docs/phase.md derives the method.

Every module but `engine` works in the units of `reduction: sum` at η = 1: dJ/dt = α⟨f ξ⟩ − λJ.
"""
