"""Milestones as an environment for reinforcement learning.

`environment.Environment` runs episodes in this process, and `remote.RemoteEnvironment` drives one that `serve`
offers. Nothing is imported here, so a trainer that only drives episodes loads none of the machinery.
"""
