"""The checks behind the verdict. None imports torch, so they run before any training."""
