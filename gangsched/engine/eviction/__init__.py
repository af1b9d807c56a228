"""How pods go, whatever the cause."""
