"""HarnessForge turns a repository's history into training data. The public API is `harnessforge.api`."""
