"""Sends NumPy ops to the GPU.

    dispatcher  takes each op from the hooks, and books what happened
    planner     decides between the device and NumPy (with `functions` and `indexing`)
    shortcuts   remembers those decisions
    executor    rehearses, runs and checks a plan
    twins       keeps the device's copies of host arrays, and makes the transfers
    guarding    chooses between guarded and eager mode (with `selftest`); the C is in `memory/`

`session` turns offloading on and off. It is the only one that can be imported without CuPy.
"""
