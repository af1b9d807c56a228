"""Works out what is free for one gang, now and later, and why that is not enough."""
