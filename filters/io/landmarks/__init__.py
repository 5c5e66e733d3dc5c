"""Landmark files, by their extension."""

from shapefilters.io.landmarks.files import read_landmarks, write_landmarks
from shapefilters.io.landmarks.lookup import landmarks_by_case
from shapefilters.io.landmarks.record import Landmarks

__all__ = ["Landmarks", "landmarks_by_case", "read_landmarks", "write_landmarks"]
