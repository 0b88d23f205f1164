"""From a YAML file, or Python keywords, to a checked Sweep."""
