"""Where the non-rigid fits compute: on the CPU, or in batches on a GPU."""
