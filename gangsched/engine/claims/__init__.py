"""Gets the members' volumes and devices ready before the members are bound."""
