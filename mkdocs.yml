site_name: wmenv
site_description: Drive and grade video world models as Gymnasium environments.
# So that site/index.html works without a server.
use_directory_urls: false

nav:
  - Start: index.md
  - Tutorial: tutorial.md
  - How far to trust the score: trust.md
  - Guides:
      - guides/play.md
      - guides/score.md
      - guides/test.md
      - guides/benchmark.md
      - guides/model.md
      - guides/train.md
      - guides/reward.md
      - guides/suite.md
      - guides/extend.md
  - Reference:
      - reference/commands.md
      - reference/api.md
      - reference/environment.md
      - reference/models.md
      - reference/simulators.md
      - reference/metrics.md
      - reference/worldcompass.md
      - reference/suites.md
      - reference/runs.md
      - reference/files.md
  - Project:
      - performance.md
      - contributing.md

validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

theme:
  name: material
  font: false  # web fonts would load from another host
  icon:
    logo: material/cube-scan
  features: [navigation.sections, navigation.footer, content.code.copy, toc.follow]
extra_css: [style.css]
extra:
  generator: false

markdown_extensions:
  - attr_list
  - mkdocs-click
  - pymdownx.superfences
  - toc:
      permalink: true
      toc_depth: 3

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            heading_level: 3
            show_root_heading: true
            show_source: false
            show_bases: false
            show_labels: false
            separate_signature: true
            show_signature_annotations: true
            line_length: 90
            filters: ["!^_"]
            merge_init_into_class: true
            members_order: source
            docstring_section_style: list
            docstring_options:
              warn_missing_types: false
              warn_unknown_params: false  # one entry may describe several parameters
