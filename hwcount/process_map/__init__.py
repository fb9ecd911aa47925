"""What lay at each address of a process, and the capture that every source yields."""
