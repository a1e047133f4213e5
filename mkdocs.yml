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
  - Worked examples:
      - guide-credit.md
      - guide-lending-review.md
      - guide-biopsy.md
      - guide-diagnosis.md
      - guide-sorter.md
      - uncertain-costs.md
  - Turn costs into actions:
      - deciding.md
      - rules.md
      - thresholds.md
      - priors.md
      - rules-under-limits.md
      - information.md
      - minimax.md
  - Get probabilities:
      - fitting.md
      - methods.md
      - gaussian.md
      - own-models.md
      - calibration.md
      - models.md
  - Check and explain:
      - evaluation.md
      - validation.md
      - reasons.md
      - outliers.md
      - report.md
      - plots.md
  - Deploy:
      - large-files.md
      - clusters.md
      - export.md
      - scorecard.md
      - scikit-learn.md
      - monitoring.md
  - Bayesian networks:
      - networks.md
      - continuous-nodes.md
      - learning-networks.md
      - influence-diagrams.md
      - query.md
      - network-files.md
  - Theory:
      - tutorial.md
      - gallery.md
      - risk.md
      - geometry.md
  - Commands and files:
      - commands.md
      - tables.md
      - model-files.md
  - Python reference:
      - All names: library.md
  - glossary.md
  - About:
      - limits.md
      - benchmarks.md
      - changelog.md
      - contributing.md
      - architecture.md
      - Licence: licence.md
