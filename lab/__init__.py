"""Throwaway Marquees and a scripted model, for the tests and the demo."""
