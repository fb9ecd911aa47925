"""The style sheets that the report adds to page.css."""
