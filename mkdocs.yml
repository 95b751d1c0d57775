site_name: stressrnn
theme: readthedocs
use_directory_urls: false
extra_css: [tables.css]
nav:
  - Home: index.md
  - Use:
      - tutorial.md
      - studies.md
      - python.md
      - figures.md
      - questions.md
      - screen.md
      - tasks.md
      - extending.md
      - importing.md
      - clusters.md
  - Results:
      - replication.md
      - findings.md
      - performance.md
  - Reference:
      - glossary.md
      - model.md
      - keys.md
      - outputs.md
      - api.md
  - Contribute:
      - adding.md
      - architecture.md
validation:
  anchors: warn
plugins:
  - search
