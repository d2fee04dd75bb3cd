"""The ResourceClaimTemplates that the webhook's pods refer to."""

from controller.reconcilers.claim_templates.reconciler import register as register
