"""Who may use a pool."""

from controller.reconcilers.access.reconciler import register as register
