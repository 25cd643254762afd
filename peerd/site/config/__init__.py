"""The files of a site's folder: settings, trusted cards and the daemon's lock."""
