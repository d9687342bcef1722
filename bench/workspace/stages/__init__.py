"""What each stage of dvc.yaml runs. A stage never calls DVC."""
