# lr * gamma ^ (the number of stepvalues that t has reached)
policy: multistep
gamma: 0.1
stepvalue: ${drops}
