"""Simulator variants with one injected fault each, used to validate the gates and metrics."""
