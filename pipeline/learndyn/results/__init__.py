"""Questions to finished stores: describe, select, reduce, export, merge. No engine is imported here."""
