"""What the engine knows: nodes, tenants, reservations, gangs and queues, and the values that decisions are made of."""
