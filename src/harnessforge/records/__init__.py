"""The files of a forge directory, typed; the git store; the conversation at any turn."""
