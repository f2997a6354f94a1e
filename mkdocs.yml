# `make docs` gathers the pages with tools/docs.py, and then builds this. The site loads nothing
# from another host.
site_name: Wakeful
docs_dir: build/manual
site_dir: build/site
use_directory_urls: false

strict: true
validation:
  absolute_links: warn
  anchors: warn
  unrecognized_links: warn

theme:
  name: material
  font: false
  icon:
    logo: material/alarm
  features: [content.code.copy, navigation.footer, navigation.sections, search.highlight]
extra_css: [site.css]

markdown_extensions:
  - attr_list
  - pymdownx.highlight
  - pymdownx.superfences
  - toc: {permalink: true, toc_depth: 3}

not_in_nav: |
  /c/
  /source/

nav:
  - Start:
      - Overview: index.md
      - install.md
      - building.md
      - windows.md
      - concepts.md
      - cancellation.md
  - Python:
      - Tutorial: python-tutorial.md
      - The event loop: python.md
      - python-deploy.md
      - I/O: python-io.md
      - Threads and channels: python-threads.md
      - Reference: python-reference.md
  - Lua:
      - Tutorial: lua-tutorial.md
      - Tasks: lua.md
      - I/O: lua-io.md
      - More cores: lua-pool.md
      - Network libraries: lua-libraries.md
      - Reference: lua-reference.md
  - C:
      - Tutorial: embedding-tutorial.md
      - The library: c.md
      - futures.md
      - C++: cpp.md
      - embedding.md
      - binding.md
      - Reference: c-reference.md
  - Across languages:
      - interop.md
      - plugins.md
      - files.md
      - hangs.md
  - About:
      - performance.md
      - compatibility.md
      - changelog.md
  - For contributors:
      - contributing.md
      - architecture.md
