"""Files that are copied into exports, and run where HarnessForge is not installed. They import none of it."""
