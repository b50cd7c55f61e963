"""Scoring of videos. Evaluators read only the frames and the command, never a model, a suite or ground truth."""
