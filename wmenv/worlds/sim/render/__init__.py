"""The software renderer: rasterization, shading, antialiasing and lightmap baking."""
