"""Association scans, and the scan corrected for an imputed trait."""
