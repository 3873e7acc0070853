"""Grades a tree against targets and guards: for the proof, the witness, the Verifier and progress curves."""

from harnessforge.grading.grader import Grader

__all__ = ["Grader"]
