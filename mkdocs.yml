site_name: gradmark
site_dir: build/site
strict: true
use_directory_urls: false
theme:
  name: mkdocs
  # It would come from the network.
  highlightjs: false
validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn
nav:
  - README.md
  - First run: first-run.md
  - How-to guides:
      - Recipes: recipes.md
      - Examples: examples.md
      - Installing: installing.md
      - Acceptance tests: acceptance.md
      - GPUs: gpus.md
      - Sharing a machine: sharing.md
      - Clusters: clusters.md
      - Training LLMs: language-models.md
      - LLM serving: llm-serving.md
      - Inference scenarios: serving.md
      - ONNX files: onnx.md
      - Data and storage: data.md
      - Object stores: object-stores.md
      - Checkpoints: checkpoints.md
      - Suites: suites.md
      - Reports: reports.md
      - Cost: cost.md
      - Nightly runs: nightly.md
      - Migrating: migrating.md
  - Reference:
      - Commands and options: options.md
      - Command reference: reference/commands.md
      - Option reference: reference/options.md
      - Results: results.md
      - Metric reference: reference/metrics.md
      - Models: models.md
      - Limits and failures: limits.md
      - Glossary: glossary.md
  - Explanation:
      - Method: method.md
      - Performance: performance.md
      - What has been tested: testing.md
      - The CUDA engine: cuda-engine.md
      - Architecture: architecture.md
  - Development:
      - Building: building.md
      - Testing on a GPU: gpu-testing.md
