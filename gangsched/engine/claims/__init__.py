"""Gets the members' persistent volume claims bound before the members are bound."""
