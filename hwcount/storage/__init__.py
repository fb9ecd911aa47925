"""The .hwc file, and the upgrades that keep old ones readable."""
