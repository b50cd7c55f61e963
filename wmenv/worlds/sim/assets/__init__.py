"""Procedural meshes, textures, furniture, plants, characters and dynamic objects."""
