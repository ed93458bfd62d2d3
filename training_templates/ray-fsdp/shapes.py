"""Generated pictures: one of six shapes, in a random place, size and colour, under noise."""

import numpy as np

SHAPES = ("disc", "ring", "square", "frame", "cross", "triangle")


def draw(number: int, size: int) -> tuple[np.ndarray, int]:
    """A picture of 3 x size x size bytes, and its index in SHAPES. A number always gives the same one."""
    random = np.random.default_rng(number)
    label = number % len(SHAPES)
    radius = random.uniform(0.35, 0.6)
    centre = random.uniform(radius - 1, 1 - radius, size=2)
    y, x = np.meshgrid(*((np.linspace(-1, 1, size) - at) / radius for at in centre), indexing="ij")
    circle, box = np.hypot(x, y), np.maximum(abs(x), abs(y))
    inside = {
        "disc": circle < 1,
        "ring": (circle < 1) & (circle > 0.6),
        "square": box < 1,
        "frame": (box < 1) & (box > 0.6),
        "cross": (box < 1) & (np.minimum(abs(x), abs(y)) < 0.3),
        "triangle": (box < 1) & (2 * abs(x) < y + 1),
    }[SHAPES[label]]
    ink, paper = random.uniform(120, 255, (3, 1, 1)), random.uniform(0, 100, (3, 1, 1))
    picture = np.where(inside, ink, paper) + random.normal(0, 40, (3, size, size))
    return picture.clip(0, 255).astype(np.uint8), label


def draw_batch(batch: dict[str, np.ndarray], first: int, size: int) -> dict[str, np.ndarray]:
    """Turns rows of `ray.data.range` into pictures, numbered from `first`."""
    images, labels = zip(*(draw(first + int(row), size) for row in batch["id"]), strict=True)
    return {"image": np.stack(images), "label": np.array(labels)}
