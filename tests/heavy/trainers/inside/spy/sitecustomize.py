"""Both trainers' commands start the training in a process of its own. This watches that process."""

import sys

if any(word.endswith(("/sft.py", "/dpo.py", "/rlhf.py")) for word in sys.orig_argv):
    from labels import watch_trainer

    watch_trainer()
