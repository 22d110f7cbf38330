"""Live entropy, predictability and calibrated predictions from location events."""
