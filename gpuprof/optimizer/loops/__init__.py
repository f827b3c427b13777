"""Translates a loop, and the user's functions that it calls, into code that Numba can compile.

The compiled code is an attempt. A wrapper checks the types of its inputs, and if anything goes
wrong (another type, an index out of range, a division by zero, an integer that outgrows 64 bits, a
branch that could not be translated), it puts back what was changed, and the old code runs instead.
So the translation has only to be right when it finishes, and to raise where Python would differ.

`kinds` has the types that are inferred, and `lifting` and `frames` the state of one translation.
`compiling` is the way in. It has `translating` walk the code, with the help of the modules that are
named for what they translate. `sharing` lets Python run some of a loop's turns. `wrapping`
writes the result, with `inputs` and `results`, and `support` holds the small functions that a
patch brings with it.
"""
