"""Brings a team's history from files into Afterwit.

A `Source` is one file, `kinds` finds the reader that turns it into entries, and `upload` stores any such stream.
`job` joins the three.
"""
