"""Brings past runs from a file into Afterwit.

`lines` reads the file, `formats` makes each line a `Run` or a `BadLine`, and `upload` stores any such stream.
"""
