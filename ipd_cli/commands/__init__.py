"""The command line: each command parses, calls and prints, and imports only what it runs."""
