"""Binds the members of a gang that starts, and repairs an attempt that fails half-way."""
