"""Foldwise: nested, patient-grouped benchmarks of encoders and heads on pathology images."""
