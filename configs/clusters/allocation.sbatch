#!/bin/bash
# A whole run in one allocation:  sbatch allocation.sbatch sweep.yaml [--out DIR]
# Submit it with learndyn's environment active. It starts one worker per core granted.
# If the wall time ends first, submit it again: it goes on where it stopped.
#SBATCH --job-name=learndyn
#SBATCH --nodes=1
#SBATCH --ntasks=1
#SBATCH --cpus-per-task=8
#SBATCH --mem=8G
#SBATCH --time=04:00:00
#SBATCH --requeue

exec learndyn run "$@"
