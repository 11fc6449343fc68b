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
