name: resnet18-tiles-odds
encoder: resnet18          # see `bench encoders`; or timm:<model>; or {features: FOLDER}
view: tiles                # or whole
pooling: mean
head: proportional-odds    # or softmax, coral, corn
solver: exact              # or adamw, the p53 study's, which also takes a grid of dropout
grid: {C: [0.01, 0.1, 1, 10]}
