"""Benchmarks in the lab, with default timers. They measure, and assert no speed."""
