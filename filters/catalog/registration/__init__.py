"""Non-rigid registration, and the template of a cohort."""
