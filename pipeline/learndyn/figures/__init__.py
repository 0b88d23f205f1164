"""Datasets in, pictures out."""
