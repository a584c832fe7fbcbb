"""Routines: stored prompts that become tasks, on a schedule or on a webhook."""
