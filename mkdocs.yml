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
  - promises.md
  - From results:
      - selecting.md
      - reading.md
      - formats.md
      - logs.md
      - repeats.md
      - compare.md
      - rank.md
      - judges.md
      - decisions.md
      - planning.md
      - race.md
      - which-method.md
      - reports.md
  - From data:
      - fit.md
      - search.md
      - together.md
      - scores.md
      - trees.md
      - votes.md
      - continuous.md
      - networks.md
      - sequences.md
      - recipes.md
  - Reference:
      - api.md
      - bounds.md
      - limits.md
      - benchmarks.md
      - format.md
      - paper.md
      - proofs.md
      - architecture.md
