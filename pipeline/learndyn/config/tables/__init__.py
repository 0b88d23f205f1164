"""The values of `data` and `spectrum`: from a file or a Python object to checked numbers."""
