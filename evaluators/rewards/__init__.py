"""Dense rewards for fine-tuning a world model. docs/guides/reward.md has the formulas.

Unlike a score, a reward has no gates and does not saturate at mild faults. Each component has one value per step.
"""
