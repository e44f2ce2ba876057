"""Threads, their memory, and the scheduler that keeps them together."""
