# lr * (1 + gamma * t) ^ -power
policy: inv
gamma: 0.0001
power: 0.75
