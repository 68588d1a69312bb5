name: pcgd
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.15
  - pip
  - pip:
      - --editable .[dev] # pyproject.toml lists the libraries
