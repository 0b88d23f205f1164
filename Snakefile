"""snakemake --cores 2 [--config sweep=FILE out=DIR]  runs one sweep;  snakemake paper --cores 2  both papers."""

from learndyn.bundled import bundled


include: "workflow/rules/sweep.smk"
include: "workflow/rules/paper.smk"


rule all:
    default_target: True
    input:
        sweep_targets(config.get("sweep", bundled("configs/overtraining.yaml"))),


onstart:
    if not session.is_launched:
        session.begin(is_local=not workflow.non_local_exec)


onsuccess:
    session.conclude()
