"""What an access does to memory."""

READ = 1
WRITE = 2
UPDATE = READ | WRITE
