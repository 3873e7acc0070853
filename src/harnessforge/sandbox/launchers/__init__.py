"""The ways to start a sandbox. Each is one module."""
