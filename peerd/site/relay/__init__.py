"""The way to a site that only dials out: members with an address carry its connections, and read nothing."""
