"""A larger, slower mirror_stream labels each batch for a small one."""

import torch
import torch.nn.functional as F

from mirror_perception.errors import InputError
from mirror_perception.models.mirror_stream.network import MirrorStream
from mirror_perception.models.streaming import Batch, StreamingModel

TEACHER_SHARE = 0.5  # where there is a label too


class Teacher:
    def __init__(self, model: StreamingModel, student_size: tuple[int, int]) -> None:
        if not isinstance(model, MirrorStream):
            raise InputError(f"a teacher must be a mirror_stream of any size, not a {model.name}")
        self.model, self._student_size = model.eval(), student_size

    @torch.no_grad()
    def teach(self, batch: Batch) -> Batch:
        """From frames at the teacher's size to frames at the student's."""
        frame, given = batch.frames[:, 0], batch.masks[:, :1]
        seen = self.model.describe(frame)
        logits = self.model.decode(seen, self.model.empty_memory(frame))[0]
        guess = F.interpolate(logits.float(), self.model.frame_size, mode="bilinear").sigmoid()
        masks = torch.cat(
            [torch.where(given < 0, guess, given.lerp(guess, TEACHER_SHARE)), batch.masks[:, 1:]], 1
        )
        images = batch.frames.flatten(0, 1).movedim(3, 1).float()
        images = F.interpolate(images, self._student_size, mode="bilinear", antialias=True)
        frames = images.round().byte().movedim(1, 3).unflatten(0, batch.frames.shape[:2])
        return Batch(frames, masks, batch.depths, seen.last_block)
