"""What runs: Ray Serve deployments, the HTTP port and the command line."""
