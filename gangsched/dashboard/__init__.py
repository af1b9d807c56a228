"""A live, read-only page about a cluster, and the commands' answers: for one user on loopback, or shared by many."""
