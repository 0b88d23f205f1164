# snakemake --profile workflow/profiles/slurm --config sweep=FILE
# The stages simulate and solve each become one SLURM job, with a local Dask cluster on its cores.
executor: slurm
jobs: 8
slurm-status-command: squeue # sacct hangs where there is no accounting database
latency-wait: 60
retries: 3 # a job that meets its wall time goes on from the cache
set-threads:
  simulate: 8
  solve: 8
default-resources:
  runtime: 240 # minutes
  # slurm_partition: short
  # slurm_account: my_project
set-resources:
  simulate: {mem_mb: 8000}
  solve: {mem_mb: 8000}
