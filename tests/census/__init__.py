"""The census: what CUDA and its libraries really do, recorded without any of gpuprof's code.

The same probe runs on a GPU and on the emulator, so that the emulator can be held to the GPU.
`questions` lists what is tried, and `judging` reads the recordings. Neither imports CuPy.
"""
