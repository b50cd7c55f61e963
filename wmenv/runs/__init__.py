"""Batch generation and scoring: run planning, executors, the episode store and the result cache."""
