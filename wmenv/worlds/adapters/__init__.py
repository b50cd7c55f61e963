"""Adapters for published models. They run in the worker, on Python 3.8, numpy and the model's dependencies."""
