"""Reader for the iWorld-Bench dataset and its file name conventions."""
