"""Raise the limit on open files. Each connection is one, and the usual soft limit is 1,024."""

import resource


def allow(count: int) -> int:
    """Allow this many, or as many as the hard limit does, and return that number."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    wanted = count if hard == resource.RLIM_INFINITY else min(count, hard)
    if soft != resource.RLIM_INFINITY and soft < wanted:
        resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))
    return wanted
