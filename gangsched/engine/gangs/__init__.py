"""Works out each gang's members, settings, age and demand."""
