"""The rasteriser and the shader, which only `dreamland.renderers` may import.

`views` turns a batch's cameras and actors into tables. The back ends `cpu` and `cuda` draw them, with the functions of
the other modules, which are compiled for both: on a CPU they run on sixteen values at once (`simd`), and on a GPU on
one for each thread. They work in float32 (`precision`), in coordinates from the camera's eye along the world's axes.
Nothing here checks an index, so `views` checks whatever decides one.
"""
