"""The figures, tables and claims of both papers, made from the stores of the configs in configs/paper/.

A module of `mc/`, `wlt/` or `beyond/` is found by its file name, and is a Snakemake target:

    mc/fig05.py            mc_fig05            one function marked @figure
    mc/table1.py           mc_table1           one function marked @table
    mc/claims_5_batch.py   mc_claims_5_batch   any number marked @claim

Other modules there are helpers. A marked function names the stores that it reads as its arguments: `mc_fig05`
is the loaded DataTree of configs/paper/mc_fig05.yaml. Its docstring is the caption, or the claim's statement.
A config's line `N: 1000  # quick: 250` takes the second value under --quick.
"""
