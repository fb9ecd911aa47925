"""What the kernel says of this machine."""
