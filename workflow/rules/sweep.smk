"""The stages of a sweep. The work is in learndyn.runner.stages; Dask fans the points out.

Each stage declares only a marker. Snakemake deletes declared outputs before a rerun and after a
failure, which must never happen to the cache or to the last good store.
"""

from learndyn.runner.session import MARKERS, Session
from learndyn.runner.stages import run_stage

session = Session.of(config, workflow)
STAGE = MARKERS + "/{sweep}/"


def sweep_targets(files):
    """What to ask for to get the stores and plots of one config file, or of a list of them."""
    out, overwrite = config.get("out", "results"), session.switch(config, "overwrite")
    files = files if isinstance(files, list) else [files]
    return [session.target(file, out, "plot", overwrite=overwrite) for file in files]


rule plan:
    localrule: True
    input:
        STAGE + "request",
    output:
        touch(STAGE + "plan.done"),
    log:
        STAGE + "plan.log",
    resources:
        mem_mb=1000,
    run:
        run_stage(session, "plan", wildcards.sweep, log[0])


for stage in ("simulate", "solve"):

    rule:
        name:
            stage
        input:
            STAGE + "plan.done",
        output:
            touch(STAGE + stage + ".done"),
        log:
            STAGE + stage + ".log",
        params:
            stage=stage,
        resources:
            mem_mb=4000,
        run:
            run_stage(session, params.stage, wildcards.sweep, log[0])


rule collect:
    localrule: True
    input:
        STAGE + "simulate.done",
        STAGE + "solve.done",
    output:
        touch(STAGE + "collect.done"),
    log:
        STAGE + "collect.log",
    resources:
        mem_mb=2000,
    run:
        run_stage(session, "collect", wildcards.sweep, log[0])


rule aggregate:
    localrule: True
    input:
        STAGE + "collect.done",
    output:
        touch(STAGE + "aggregate.done"),
    log:
        STAGE + "aggregate.log",
    resources:
        mem_mb=2000,
    run:
        run_stage(session, "aggregate", wildcards.sweep, log[0])


rule plot:
    localrule: True
    input:
        STAGE + "aggregate.done",
    output:
        touch(STAGE + "plot.done"),
    log:
        STAGE + "plot.log",
    resources:
        mem_mb=1000,
    run:
        run_stage(session, "plot", wildcards.sweep, log[0])
