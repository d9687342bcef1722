"""Where files live, the registry, the stages and every call to DVC."""
