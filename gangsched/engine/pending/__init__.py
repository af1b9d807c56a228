"""The line of waiting gangs: which of them sleep, what wakes them, and which is next. Start reading at `line.py`."""
