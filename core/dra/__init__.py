"""What the agent, the webhook, the controller and the commands must agree on about Dynamic Resource Allocation."""
