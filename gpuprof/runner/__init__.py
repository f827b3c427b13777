"""Profiles whole programs: a script or a `-m` module, in this process or in fresh ones."""
