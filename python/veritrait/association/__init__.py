"""Association scans."""
