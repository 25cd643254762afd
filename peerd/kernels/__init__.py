"""The compiled kernels (built from kernels/*.pyx) and what runs them: threads and CPU tiers."""
