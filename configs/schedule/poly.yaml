# lr * (1 - t / max_iter) ^ power
policy: poly
power: 1
