"""Users' functions: captured as data, and compiled."""
