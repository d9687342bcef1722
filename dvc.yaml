# Written by `bench init`. The stages follow the registry, which `bench submit` edits.
vars:
  - leaderboard/registry.json:stages

plots:
  - board:
      title: The main metric of each row
      template: bar_horizontal_sorted
      x: value
      y:
        leaderboard/plots/board.json: name
  - confusion:
      title: The selector, pooled over repeats
      template: confusion
      x: predicted
      y:
        leaderboard/plots/confusion.json: label
  - roc:
      title: ROC, averaged over classes and repeats
      template: simple
      x: rate
      x_label: 1 - specificity
      y:
        leaderboard/plots/curves.json: [selector_sensitivity, ensemble_sensitivity]
      y_label: sensitivity
  - precision-recall:
      title: Precision and recall, averaged over classes and repeats
      template: simple
      x: rate
      x_label: recall
      y:
        leaderboard/plots/curves.json: [selector_precision, ensemble_precision]
      y_label: precision
  - reliability:
      title: The selector's raw probabilities
      template: scatter
      x: confidence
      y:
        leaderboard/plots/reliability.json: accuracy

stages:
  inventory:
    desc: Hashes the inputs, and notes the settings and method version of every stage.
    cmd: bench stage inventory
    always_changed: true
    params:
      - params.yaml:
    deps:
      - leaderboard/registry.json
    outs:
      - store/inventory:
          persist: true
      - leaderboard/weights.json:
          cache: false
          persist: true

  manifest:
    desc: Labels every sample and joins related ones into components.
    cmd: bench stage manifest
    deps:
      - store/inventory/rows.parquet
      - store/inventory/manifest.json
    outs:
      - store/manifest.parquet

  splits:
    desc: Draws the nested folds and audits them.
    cmd: bench stage splits
    deps:
      - store/manifest.parquet
      - store/inventory/splits.json
    outs:
      - store/splits.parquet
      - store/audit.json

  features:
    foreach: ${stages.features}
    do:
      cmd: bench stage features ${item}
      deps:
        - store/manifest.parquet
        - store/inventory/features/${item}.json
      outs:
        - store/features/${item}:
            persist: true

  evaluate:
    foreach: ${stages.evaluate}
    do:
      cmd: bench stage evaluate ${key}
      deps:
        # It holds the manifest's hash. Each path here costs every run a millisecond a candidate.
        - store/splits.parquet
        - store/features/${item.first}
        - store/features/${item.second}
        - store/inventory/evaluate/${key}.json
      outs:
        - leaderboard/predictions/${key}

  board:
    desc: Runs the procedures and the bootstrap.
    cmd: bench stage board
    deps:
      # DVC runs dependencies in this order, so unsplittable cohorts fail before any extraction.
      - store/audit.json
      - store/splits.parquet
      - store/manifest.parquet
      - store/inventory
      - leaderboard/predictions
    outs:
      - leaderboard/board.duckdb:
          persist: true
      - leaderboard/procedures:
          persist: true
      - leaderboard/plots:
          persist: true
      - leaderboard/README.md:
          cache: false
          persist: true
    metrics:
      - leaderboard/metrics.json:
          cache: false
          persist: true

  sweep:
    foreach: ${stages.sweep}
    do:
      cmd: bench stage sweep ${item}
      deps:
        - store/manifest.parquet
        - store/splits.parquet
        # A list cannot expand here. The stage trains only the runs that it lacks.
        - store/features
        - store/inventory/sweep/${item}.json
      outs:
        - leaderboard/sweeps/${item}:
            persist: true

  controls:
    foreach: ${stages.controls}
    do:
      cmd: bench stage controls ${key}
      deps:
        - leaderboard/predictions/${key}
        - store/inventory/controls/${key}.json
      outs:
        - leaderboard/controls/${key}:
            persist: true

  # The stages below exist for the candidates given to `bench robustness` and `bench explain`.
  perturbed:
    foreach: ${stages.perturbed}
    do:
      cmd: bench stage perturbed ${item}
      deps:
        - store/manifest.parquet
        - store/features/${item}/record.json
        - store/inventory/perturbed/${item}.json
      outs:
        - store/perturbed/${item}:
            persist: true

  robustness:
    foreach: ${stages.robustness}
    do:
      cmd: bench stage robustness ${key}
      deps:
        - leaderboard/predictions/${key}
        - store/perturbed/${item.first}
        - store/perturbed/${item.second}
        - store/inventory/robustness/${key}.json
      outs:
        - leaderboard/robustness/${key}.parquet

  explain:
    foreach: ${stages.explain}
    do:
      cmd: bench stage explain ${key}
      deps:
        - leaderboard/predictions/${key}
        - store/perturbed/${item.first}
        - store/perturbed/${item.second}
        - store/inventory/explain/${key}.json
      outs:
        - leaderboard/explanations/${key}
