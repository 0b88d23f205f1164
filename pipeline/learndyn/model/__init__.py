"""The definition of the model, which is all that simulation and theory share."""
