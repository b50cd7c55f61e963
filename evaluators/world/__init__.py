"""Measures whether a video shows a coherent 3D world. docs/reference/metrics.md describes the method.

All analysis is done on keyframes of about 208x120 pixels, the unit of every length in this package.
"""
