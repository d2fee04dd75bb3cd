"""Says why a pod waits for a DRA pool. The scheduler itself says only that it "cannot allocate all claims"."""

from controller.reconcilers.waiting_claims.reconciler import register as register
