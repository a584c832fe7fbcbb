"""What turns a due time or a webhook into a task, and a task's end into a comment.

Each step is one transaction under the Agent's lock, so any number of schedules may run and die.
"""
