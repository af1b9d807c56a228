"""The frozen values that all other layers exchange."""
