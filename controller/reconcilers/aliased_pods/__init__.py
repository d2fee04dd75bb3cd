"""Pods that were created before their pool, or before its `api` changed."""

from controller.reconcilers.aliased_pods.reconciler import register as register
