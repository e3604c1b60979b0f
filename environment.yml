# The development environment that ./dev creates and caches.
name: stepscope
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.12
  - pytorch=2.13.*=cpu*
  - cxx-compiler
  - cmake
  - ninja
  - ccache
  - catch2
  - nlohmann_json
  - simdjson
  - cli11
  - zlib-ng
  - fmt
  - libutf8proc
  - unordered_dense
  - cpptrace
  - pybind11
  - scikit-build-core
  - pytest
  - pytest-xdist
  - pytest-timeout
  - ruff
  - mypy
  - clang-tools=22
  - clang-22  # The built-in headers that clang-tidy needs.
  - shellcheck
  - pip
  # What the Python package's adapters and tests work with.
  - torchvision
  - pytorch-ignite
  - lightning
  - transformers
  - accelerate
  - pandas
  - ipython
