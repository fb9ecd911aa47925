"""The results of the analysis as text, as JSON, as DataFrames and as a web page."""
