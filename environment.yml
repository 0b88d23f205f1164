# conda env create -f environment.yml   (from this folder; mamba and micromamba work alike)
name: learndyn
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python>=3.11
  - numba>=0.61.2
  - numpy>=2.1
  - scipy>=1.15
  - matplotlib-base>=3.10
  - pip
  - pip: # Snakemake is not on conda-forge; pip adds it and the other pure-Python dependencies
      - -e .[cluster,netcdf,parquet]
