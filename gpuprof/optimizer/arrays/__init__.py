"""A small compiler from whole-array NumPy statements to Numba functions of explicit loops.

It works in three stages:

1. `runs` and its base classes, from `expressions` to `inlining`, read the user's code. Through the
   table in `calls`, they build a `Program` of `steps`, each of which gives a formula for one
   element of an array. `repeating` puts a loop over time around those.
2. `plan`, with `lowering`, `nests`, `splitting` and `settling`, decides which steps share a loop,
   and which temporaries are stored.
3. `kernels` and `loops` write the functions, and `call_site` and `conditions` the guarded call.
"""
