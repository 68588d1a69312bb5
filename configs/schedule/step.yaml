# lr * gamma ^ floor(t / stepsize)
policy: step
gamma: 0.1
stepsize: ${drops.0}
