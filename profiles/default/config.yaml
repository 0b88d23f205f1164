# Snakemake reads this by itself.
force-use-threads: true # the stages share one process, so one Dask cluster and one round of imports
nolock: true # each sweep holds a lock of its own, which a kill cannot leave behind
rerun-incomplete: true
scheduler: greedy
