"""The collector: it hands turns to their Genies, and stores what they and the gateways report.

It keeps nothing of its own, and each of its writes is conditional. So it may die at any point,
any number may run, and it needs no Redis.
"""
