# lr
policy: fixed
