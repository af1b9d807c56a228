"""What is free for one gang, now and later, and why that does not suffice."""
