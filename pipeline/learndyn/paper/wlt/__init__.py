"""Wong, Li & Tong (1999): Many-body approach to the dynamics of batch learning."""
