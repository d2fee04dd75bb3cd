"""Remembers which devices each KubeVirt VM had."""
