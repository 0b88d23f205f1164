"""The stages of a sweep, and running them with or without Snakemake."""
