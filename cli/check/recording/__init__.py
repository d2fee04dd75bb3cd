"""A recording is one file that holds what discovery reads of a host's /dev and /sys, for a bug report."""
