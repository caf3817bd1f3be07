"""Monte Carlo studies: replications, their checkpoint, their summary, and ready-made designs."""

from . import designs as designs
