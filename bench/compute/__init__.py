"""Devices, threads, progress and safe writes."""
