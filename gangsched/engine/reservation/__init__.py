"""Reserves room: for a starving gang, and for members that are lost or still to come."""
