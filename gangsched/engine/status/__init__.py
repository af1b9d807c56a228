"""What there is to tell about gangs and queues. Nothing here decides anything."""
