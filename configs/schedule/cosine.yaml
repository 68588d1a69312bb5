# lr * (1 + cos(pi * t / max_iter)) / 2
policy: cosine
