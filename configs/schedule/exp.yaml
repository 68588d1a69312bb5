# lr * gamma ^ t
policy: exp
gamma: 0.9999
