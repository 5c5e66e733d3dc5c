"""Questions about the shapes of a cohort."""
