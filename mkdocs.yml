site_name: minrisk
site_description: Cost-sensitive decisions from a table and what each mistake costs.
site_dir: build/site
use_directory_urls: false # So that the pages also open from a folder, with no server.
exclude_docs: |
  *.py
  __pycache__/
hooks: [docs/mkdocs_hooks.py]
watch: [README.md, CONTRIBUTING.md, CHANGELOG.md, src]

validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

theme:
  name: material
  font: false # The reader's own fonts: the site fetches nothing from elsewhere.
  icon:
    logo: material/scale-balance
  features: [navigation.footer, search.highlight]
  palette:
    primary: blue grey
extra_css: [site.css]

markdown_extensions:
  - pymdownx.highlight
  - pymdownx.superfences
  - toc:
      permalink: true
      # GitHub's anchors, so that one link works in both places.
      slugify: !!python/object/apply:pymdownx.slugs.slugify {kwds: {case: lower}}

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            docstring_style: numpy
            docstring_section_style: list
            docstring_options: {warn_missing_types: false, warn_unknown_params: false}
            filters: ["!^_"]
            inherited_members: true
            line_length: 88
            merge_init_into_class: true
            separate_signature: true
            show_attribute_values: false
            show_bases: false
            show_labels: false
            show_overloads: false
            show_root_heading: true
            show_source: false

# The hooks add the README, CONTRIBUTING, the changelog and the licence, and the pages of the reference.
nav:
  - Home: index.md
  - getting-started.md
  - 1. Fit a model:
      - tables.md
      - fitting.md
      - methods.md
      - own-models.md
      - calibration.md
  - 2. Make a rule:
      - deciding.md
      - rules.md
      - rules-under-limits.md
      - treatments.md
      - information.md
  - 3. Check it:
      - evaluation.md
      - uncertain-costs.md
      - reasons.md
      - report.md
      - plots.md
  - 4. Deploy and monitor it:
      - serving.md
      - large-files.md
      - export.md
      - monitoring.md
  - Worked examples:
      - guide-lending.md
      - guide-biopsy.md
      - guide-diagnosis.md
  - Bayesian networks:
      - networks.md
      - learning-networks.md
      - influence-diagrams.md
      - network-files.md
  - Textbook theory:
      - tutorial.md
      - models.md
      - gaussian.md
      - geometry.md
      - risk.md
      - minimax.md
  - Look up:
      - commands.md
      - model-files.md
      - limits.md
      - glossary.md
  - Python reference:
      - All names: library.md
  - About:
      - benchmarks.md
      - changelog.md
      - contributing.md
      - architecture.md
      - Licence: licence.md
