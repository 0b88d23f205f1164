"""Runs sweeps through Snakemake: the stages, and what they share."""
