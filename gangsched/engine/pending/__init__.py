"""The line of gangs that wait: who sleeps, what wakes them, and who is next."""
