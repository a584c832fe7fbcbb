def greet(name: str) -> str:
    """Say hello.

    >>> greet("world")
    'Hello, world!'
    """
    return f"Hello, {name}!"
