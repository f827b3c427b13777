"""Turns records into reports. `sections` builds a document, and `renderers` write it out."""
