"""Works out the status of gangs and queues. Nothing here affects a decision."""
