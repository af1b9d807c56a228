"""The scheduling engine, which turns events into commands. It uses no I/O, clock, randomness or asyncio."""
