"""Label images of generated vessels."""

import nibabel
import numpy as np
from scipy.spatial import cKDTree

from shapefilters.pipelines.demos._aortas import random_aorta


def voxels_of(tubes, spacing, shape=None):
    """Which voxels lie in some tubes, and the matrix from their indices to mm."""
    spacing, margin = np.ones(3) * spacing, max(tube.radii.max() for tube in tubes) + 6
    points = np.vstack([tube.points for tube in tubes])
    extent = np.ptp(points, axis=0) + 2 * margin
    mask = np.zeros(np.ceil(extent / spacing).astype(int) if shape is None else shape, bool)
    corner = points.min(axis=0) - margin + (extent - spacing * mask.shape) / 2 + 0.123
    for tube in tubes:
        dense = tube.at(np.arange(0, tube.length, 0.5))
        near = np.zeros_like(mask)
        for centre, radius in zip(dense.points[::8], dense.radii[::8] + 4, strict=True):
            low, high = ((centre + side * radius - corner) / spacing for side in (-1, 1))
            near[tuple(map(slice, low.clip(0).astype(int), high.clip(0).astype(int) + 1))] = True
        gaps, nearest = cKDTree(dense.points).query(corner + np.argwhere(near) * spacing)
        mask[near] |= gaps < dense.radii[nearest]
    return mask, np.block([[np.diag(spacing), corner[:, None]], [0, 0, 0, 1]])


def write_nifti(path, voxels, to_lps):
    path.parent.mkdir(parents=True, exist_ok=True)
    voxels = voxels.astype(np.uint8) if voxels.dtype == bool else voxels
    nibabel.save(nibabel.Nifti1Image(voxels, np.diag([-1, -1, 1, 1]) @ to_lps), path)
    return path


def write_ct_mask(path):
    """An aorta as label 52 among 512 × 512 × 230 voxels."""
    aorta = random_aorta(0)
    mask, to_lps = voxels_of([aorta.trunk, *aorta.branches], (0.7, 0.7, 1.25), (512, 512, 230))
    return write_nifti(path, np.uint8(52) * mask, to_lps)
