"""Overlay videos, which show why a video scored as it did."""
