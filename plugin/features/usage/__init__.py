"""Who holds which device and for how long, as log lines and metrics."""
