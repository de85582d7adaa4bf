"""The experiments of the papers, as config files."""
