"""Code that runs inside a sandbox, on the project's interpreter: Python 3.7 or newer, with only its standard library.

The host sends these modules as text, and never imports them.
"""
