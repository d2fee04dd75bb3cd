"""CEL as the scheduler runs it for a claim. Import it late: the library takes 25 MiB."""
