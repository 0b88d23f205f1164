# learndyn run sweep.yaml --cluster slurm.yaml
# Jobs are submitted as the work needs them, replaced when their wall time ends, and cancelled when idle.

system: slurm # pbs, sge and lsf take the same keys, but are untested
cores: 4 # of one job, which runs one worker on each
memory: 8GB # of one job
walltime: 01:00:00
max_jobs: 10

# queue: short                     # the partition
# account: my_project
# interface: ib0                   # the network on which nodes reach this machine; or else
# host: login1.cluster             # its name there (by default, its host name)
# wait: 24:00:00                   # give up after so long without any worker
# directives: ["--qos=normal"]     # further #SBATCH lines
# prologue: ["module load python"] # shell lines to run before the workers start
