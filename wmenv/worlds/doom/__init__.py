"""ViZDoom with its bundled Freedoom maps, as a world model with exact poses and intrinsics."""
