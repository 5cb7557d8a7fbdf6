"""Bytes in, Trace out.

source → split → decode (repair if it must; in workers if large) → gather → assemble

Worker processes import this package, so it must not import polars.
"""
