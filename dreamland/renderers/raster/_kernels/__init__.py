"""The rasteriser and the shader. `raster` and `shading` are compiled for both back ends, `cpu` and `cuda`."""
