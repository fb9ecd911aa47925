"""An analysis as text, as JSON and as tables."""
