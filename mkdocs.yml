site_name: accy
site_description: Scans, segment reductions, gathers and sorts at memory speed
theme: {name: readthedocs, highlightjs: false}
hooks: [docs/links.py]
exclude_docs: "*.py"
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            docstring_style: numpy
            docstring_section_style: list
            filters: public
            show_root_heading: true
            show_source: false
            show_bases: false
markdown_extensions: [{pymdownx.highlight: {noclasses: true}}, pymdownx.superfences, {toc: {permalink: true}}]
validation:
  omitted_files: warn
  unrecognized_links: warn
  anchors: warn
nav:
  - index.md
  - install.md
  - Guides: [guides/graphs.md, guides/tables.md, guides/solvers.md]
  - Using accy:
      [operations.md, fuse.md, tables.md, torch.md, jax.md, large-data.md, migration.md]
  - Details: [api.md, arithmetic.md, limits.md, performance.md, reference.md]
  - Tools: [cli.md, tuning.md, export.md, pipelines.md]
  - architecture.md
  - changelog.md
