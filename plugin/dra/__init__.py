"""Serves the kubelet as a DRA driver, and learns the holders from their claims. `driver` is the place to start."""
