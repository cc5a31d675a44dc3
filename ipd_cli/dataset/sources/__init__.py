"""Where photos come from, a module for each source."""
