"""What one gang may have: its place in line, the room and quota that are free for it now and later, and why not."""
