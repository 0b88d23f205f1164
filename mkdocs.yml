# make site. The result needs no network: python -m http.server --bind 127.0.0.1 --directory site
site_name: learndyn
strict: true
validation: {omitted_files: warn, unrecognized_links: warn, anchors: warn}
exclude_docs: |
  *.py
  __pycache__/
hooks: [docs/site_hooks.py]
theme:
  name: readthedocs
  highlightjs: false # it would come from the network
  navigation_depth: 2
extra_css: [site.css]
markdown_extensions:
  - tables
  - pymdownx.highlight: {noclasses: true, extend_pygments_lang: [{name: yml, lang: yaml}]}
  - pymdownx.superfences
  - toc: {permalink: true, slugify: !!python/object/apply:pymdownx.slugs.slugify {kwds: {case: lower}}}
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [pipeline]
          options:
            docstring_style: numpy
            docstring_section_style: list
            show_root_heading: true
            show_source: false
            separate_signature: true
            line_length: 100
nav:
  - Start: [index.md, install.md, tutorial.md, studies.md, pitfalls.md]
  - The model: [model.md, rules.md, functions.md, momentum.md, inputs.md, data.md, committee.md]
  - Running: [config.md, python.md, search.md, phase.md, dips.md, clusters.md]
  - Results: [datasets.md, plots.md, papers.md]
  - Theory:
      - solvers.md
      - ode: engines/ode.md
      - spectral: engines/spectral.md
      - dmft: engines/dmft.md
      - Hebb and replica: engines/replica.md
      - committee_ode: engines/committee_ode.md
      - committee_dmft: engines/committee_dmft.md
  - Simulation: [engines/online.md, engines/batch.md, engines/committee_simulation.md]
  - Reference: [reference.md, performance.md, architecture.md]
