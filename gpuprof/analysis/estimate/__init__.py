"""What a CPU run would take on a GPU, worked out without one."""
