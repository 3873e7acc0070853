"""Writes the datasets, tasks and episodes in other tools' forms. A format is a module with `write(output)`."""

FORMATS = ("trl", "swift", "verl", "atif", "harbor", "swebench")
