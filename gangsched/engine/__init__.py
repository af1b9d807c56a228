"""The engine: changes in, commands out. No I/O, clock, randomness or asyncio."""
