"""The Jinja templates that page.html includes."""
