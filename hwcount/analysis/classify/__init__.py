"""This package decides whether each access is true sharing, false sharing or neither."""
