"""A second process that does what may crash, hang or take all memory. It knows nothing of models."""

from .process import Remote, WorkerLost, scratch_folder, start_worker

__all__ = ["Remote", "WorkerLost", "scratch_folder", "start_worker"]
