"""Both papers: `paper`, and a target for each figure, table and module of claims. The work is in learndyn.paper."""

from learndyn.paper.build import DECLARED, Build
from learndyn.paper.catalogue import PARTS

papers = Build.of(session, config)


report: "../report/workflow.rst"


for kind, file in DECLARED.items():

    rule:
        name:
            f"make_{kind}"
        localrule: True
        input:
            lambda wildcards: papers.inputs(wildcards.item),
        output:
            report(
                papers.markers + "/{item}/" + file,
                caption="../report/item.rst",
                category=lambda wildcards: PARTS[papers.items[wildcards.item].part],
                labels={"name": "{item}"},
            ),
        log:
            papers.markers + "/{item}/log",
        params:
            caption=lambda wildcards: papers.items[wildcards.item].caption,
        resources:
            mem_mb=1000,
        run:
            papers.make(wildcards.item, log[0])


for item in papers.items.values():

    rule:
        name:
            item.name
        localrule: True
        input:
            lambda wildcards, item=item: papers.targets([item]),
        run:
            papers.conclude([papers.items[rule]])


# Without an output it runs every time, so a changed verdict fails every rerun too.
rule paper:
    localrule: True
    input:
        lambda wildcards: papers.targets(papers.selected()),
    log:
        papers.markers + "/report.log",
    resources:
        mem_mb=1000,
    run:
        papers.write_report(log[0])
        papers.conclude(papers.selected(), with_report=True)
