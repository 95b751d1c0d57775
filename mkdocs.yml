site_name: stressrnn
theme: readthedocs
use_directory_urls: false
extra_css: [tables.css]
nav:
  - Home: index.md
  - Use:
      - tutorial.md
      - studies.md
      - screen.md
      - tasks.md
      - extending.md
      - clusters.md
  - Results:
      - replication.md
      - findings.md
      - performance.md
  - Reference:
      - model.md
      - keys.md
      - outputs.md
      - api.md
      - architecture.md
validation:
  anchors: warn
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            show_root_heading: true
            show_root_full_path: false
            show_source: false
            heading_level: 3
            members_order: source
