"""The command line. Each command is a module with `configure(parser)`, which sets `run` as a default."""
