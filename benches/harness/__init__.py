"""What the benchmarks share. Linux only, since memory and CPU time come from /proc."""
