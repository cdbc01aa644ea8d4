"""The command line. It parses options, calls a service, and prints the result."""
