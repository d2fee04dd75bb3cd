"""Who used what, read from Prometheus."""
