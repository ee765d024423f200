"""What a run shows and saves.

A `result` turns its scores into `records` for programs, and into `tables`, `charts` and a `page` for people.
quantstats draws the `tearsheet` in a process of its own, and `folder` writes them all.
"""
