"""Back ends, calibration and fusion."""
