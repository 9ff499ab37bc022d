site_name: simworld
strict: true
use_directory_urls: false  # so that the site opens from a folder, with no server
validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

theme:
  name: readthedocs
  highlightjs: false  # which would come from the network
  navigation_depth: 3
extra_css: [site.css]

hooks: [tools/reference.py]
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          inventories: []
          options:
            extensions: [tools/reference.py:Examples]
            docstring_style: google
            docstring_options: {warn_unknown_params: false, warn_missing_types: false}
            docstring_section_style: list
            heading_level: 3
            inherited_members: true
            members_order: source
            filters: ["!^_", "!^model_"]
            merge_init_into_class: true
            show_bases: false
            show_root_heading: true
            show_root_full_path: false
            show_source: false

markdown_extensions:
  - admonition
  - toc: {permalink: true, toc_depth: 3}
  - pymdownx.highlight: {noclasses: true}
  - pymdownx.superfences

nav:
  - Start: [index.md, tutorial.md, trust.md]
  - Recipes:
      - recipes/pilot.md
      - recipes/small-areas.md
      - recipes/tracker.md
      - recipes/message-test.md
      - recipes/custom-game.md
      - recipes/hosted-model.md
      - recipes/local-server.md
  - Surveys: [surveys.md, studies.md, fidelity.md, subgroups.md, forecasts.md, messages.md]
  - Deliberation: [deliberation.md, experiments.md, calibration.md, protocols.md, mesa.md, panels.md]
  - Models: [minds.md, servers.md, local.md, scale.md, training.md]
  - Results: [evaluators.md, reports.md, storage.md, sharing.md]
  - Reference:
      - glossary.md
      - reference/commands.md
      - reference/files.md
      - reference/python.md
      - figures.md
  - For developers: [extending.md, architecture.md]
