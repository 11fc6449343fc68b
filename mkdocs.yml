site_name: featsift
site_description: Which columns of a table matter, which to drop, and proof that the smaller model is as good.
use_directory_urls: false
exclude_docs: |
  *.py
  __pycache__/

theme:
  name: readthedocs
  # It would be fetched from another host. Pygments colours the code at build time instead.
  highlightjs: false
  navigation_depth: 2
extra_css: [site.css]

markdown_extensions:
  - codehilite:
      noclasses: true
      guess_lang: false
  - toc:
      permalink: true

validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

nav:
  - Home: index.md
  - tutorial.md
  - Guides:
      - guides/churn.md
      - guides/biomarkers.md
      - guides/time-series.md
      - guides/explain.md
      - guides/moving.md
  - Topics:
      - files.md
      - tables.md
      - targets.md
      - several-targets.md
      - large-tables.md
      - command-line.md
      - report.md
      - json.md
      - limits.md
  - Reference:
      - Overview: reference/index.md
      - reference/commands.md
      - reference/functions.md
      - reference/classes.md
  - Methods:
      - Overview: methods/index.md
      - methods/select.md
      - methods/strategies.md
      - methods/rank.md
      - methods/screening.md
      - methods/gini.md
      - methods/mda.md
      - methods/lasso.md
      - methods/forest.md
      - methods/permutation-importance.md
      - methods/shap.md
      - methods/explain.md
      - methods/classic.md
      - methods/reading.md
      - methods/targets.md
      - methods/sampling.md
      - methods/disclosure.md
  - Project:
      - benchmarks.md
      - architecture.md
