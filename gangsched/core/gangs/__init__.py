"""Takes in facts, and works out each gang's members, settings and demand."""
