"""The GangUsage objects, in which a scheduler keeps usage."""
