"""Every record that the engine keeps, and the values that decisions are made of."""
