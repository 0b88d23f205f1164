"""The same theory for committee machines."""
