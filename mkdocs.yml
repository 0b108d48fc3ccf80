site_name: riskcert
site_description: Choose a model by its score, and get a guarantee that still holds.
theme:
  name: material
  font: false
  features: [content.code.copy, navigation.sections]
exclude_docs: |
  *.py
  __pycache__/
validation:
  omitted_files: warn
  anchors: warn
markdown_extensions:
  - pymdownx.superfences
  - pymdownx.snippets: { check_paths: true }
  - toc: { permalink: true }
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            docstring_style: numpy
            docstring_options: { warnings: false }
            docstring_section_style: list
            extensions: [docs/docstrings.py]
            heading_level: 3
            filters: ["!^_"]
            separate_signature: true
            show_bases: false
            show_root_full_path: false
            show_root_heading: true
            show_source: false
nav:
  - index.md
  - Tutorials:
      - tutorials/gate.md
      - tutorials/leaderboard.md
      - tutorials/classifier.md
  - Tasks:
      - promises.md
      - margin.md
      - From results:
          - selecting.md
          - compare.md
          - rank.md
          - decisions.md
          - judges.md
          - race.md
          - planning.md
          - which-method.md
      - Reading files:
          - reading.md
          - formats.md
          - logs.md
          - repeats.md
      - From data:
          - fit.md
          - search.md
          - scores.md
          - together.md
          - trees.md
          - votes.md
          - recipes.md
      - reports.md
  - For research:
      - bounds.md
      - paper.md
      - continuous.md
      - networks.md
      - sequences.md
  - Reference:
      - glossary.md
      - api.md
      - format.md
      - limits.md
      - proofs.md
      - shares.md
      - checks.md
      - benchmarks.md
      - architecture.md
