"""Applying steps: the hosts that lend layers, script steps, and MeshLab's own filters."""
