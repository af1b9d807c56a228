"""What administrators, users and a hostile tenant do to the cluster."""
